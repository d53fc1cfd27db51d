//! A running bot: it listens to its messenger, follows the chats that owe an answer, and sends what it has to say.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use model::{
    Millis,
    bot::{Act, Asked, News, Relay, Told},
    error::{AppError, AppResult},
    ids::BotId,
    link::{Finding, Inquiry},
};
use tokio::time::{Instant, sleep};

use super::{
    Kept, RichText,
    messenger::{Fault, Messenger, Outgoing, Update},
    parts,
    words::words,
};
use crate::{Node, locked, now};

/// Telegram keeps a message for a day. After a quiet week it numbers anew, and an old cursor could skip the next.
const CURSOR_LASTS: Millis = 2 * 86_400_000;
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// How long the next part of a long paste or an album is waited for.
const NEXT_PART_WAIT: Duration = Duration::from_millis(1500);
const TYPING_EVERY: Duration = Duration::from_secs(4);
/// Telegram asks for no more than a message a second in one chat.
const SENDING_GAP: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_REQUEST_BYTES: usize = 12_000;

pub struct Worker<M> {
    pub node: Arc<Node>,
    pub id: BotId,
    pub messenger: M,
}

/// What keeps a bot from going on for now.
pub enum Setback {
    Messenger(Fault),
    Own(anyhow::Error),
}

impl From<Fault> for Setback {
    fn from(fault: Fault) -> Self {
        Self::Messenger(fault)
    }
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::Own(error)
    }
}

pub async fn work(node: Arc<Node>, id: BotId, messenger: reqwest::Result<impl Messenger>) {
    match messenger {
        Ok(messenger) => {
            let worker = Worker { node, id, messenger };
            tokio::join!(worker.keep_listening(), worker.keep_following(), worker.keep_sending());
        }
        Err(error) => {
            locked(&node.duties.connected).insert(id, false);
            note_error(&node, id, error.to_string()).await;
        }
    }
}

async fn note_error(node: &Node, id: BotId, words: String) {
    let _ = node.store.change_record(id.0, |bot: &mut Kept| bot.last_error = Some((words, now()))).await;
    node.duties_changed();
}

impl<M: Messenger> Worker<M> {
    pub async fn kept(&self) -> Result<Kept> {
        self.node.store.record(self.id.0).await
    }

    pub async fn change(&self, change: impl FnOnce(&mut Kept)) -> Result<()> {
        self.node.store.change_record(self.id.0, change).await?;
        self.node.duties.stirred.send_replace(());
        Ok(())
    }

    pub async fn relay(&self, conversation: &str, act: Act) -> AppResult<News> {
        match self.node.inquire(Inquiry::Relay(Relay { conversation: conversation.to_owned(), act })).await? {
            Finding::News(news) => Ok(news),
            _ => Err(AppError::Internal),
        }
    }

    fn set_connected(&self, is_connected: bool) {
        if locked(&self.node.duties.connected).insert(self.id, is_connected) != Some(is_connected) {
            self.node.duties_changed();
        }
    }

    /// For as long as the messenger asked, or longer after each failure in a row.
    async fn back_off(&self, setback: Setback, failures: &mut u32) {
        let (words, wait) = match setback {
            Setback::Messenger(fault) => (fault.words, fault.wait),
            Setback::Own(error) => (error.to_string(), None),
        };
        note_error(&self.node, self.id, words).await;
        sleep(wait.unwrap_or(Duration::from_secs(1 << (*failures).min(6)).min(LONGEST_PAUSE))).await;
        *failures += 1;
    }

    async fn keep_listening(&self) {
        let mut failures = 0;
        loop {
            let Err(setback) = self.listen(&mut failures).await;
            self.set_connected(false);
            self.back_off(setback, &mut failures).await;
        }
    }

    async fn listen(&self, failures: &mut u32) -> Result<std::convert::Infallible, Setback> {
        let username = self.messenger.username().await?;
        self.change(|bot| bot.line.username = username).await?;
        self.set_connected(true);
        loop {
            let cursor = self.kept().await?.line.cursor.filter(|(_, time)| (now() - time).abs() < CURSOR_LASTS);
            for update in self.receive_whole(cursor.as_ref().map(|(cursor, _)| cursor.as_str())).await? {
                Box::pin(self.hear(update)).await?;
            }
            *failures = 0;
        }
    }

    /// The messenger gives the same updates again until the cursor passes them, so waiting for more parts loses nothing.
    async fn receive_whole(&self, cursor: Option<&str>) -> Result<Vec<Update>, Fault> {
        let mut known = 0;
        loop {
            let received = self.messenger.receive(cursor).await?;
            let count = received.len();
            let joined = parts::join(received, M::MAX_LENGTH);
            if !joined.may_go_on || count <= known {
                return Ok(joined.updates);
            }
            known = count;
            sleep(NEXT_PART_WAIT).await;
        }
    }

    async fn keep_following(&self) {
        let (mut stirred, mut next_typing) = (self.node.duties.stirred.subscribe(), Instant::now());
        loop {
            stirred.mark_unchanged();
            let shows_typing = next_typing <= Instant::now();
            match self.follow(shows_typing).await {
                Ok(false) => _ = stirred.changed().await,
                // While the hub is away, it is asked again.
                Ok(true) | Err(_) => {
                    next_typing = if shows_typing { Instant::now() + TYPING_EVERY } else { next_typing };
                    sleep(LOOK_EVERY).await;
                }
            }
        }
    }

    /// Returns whether an answer was owed.
    async fn follow(&self, shows_typing: bool) -> Result<bool> {
        let awaited = self.kept().await?.line.awaited;
        for (conversation, before) in &awaited {
            let news = match self.relay(conversation, Act::Look { after: before.after }).await {
                Err(AppError::NotFound) => News::default(),
                news => news?,
            };
            let has_news = news.after != before.after || news.asked.iter().any(|it| !before.asked.contains(&it.id));
            let is_typing = shows_typing && news.is_busy && news.asked.is_empty();
            if has_news || !news.is_busy {
                self.change(|bot| bot.take_news(conversation, before.said, news)).await?;
            } else if is_typing {
                let _ = tokio::time::timeout(TYPING_EVERY, self.messenger.show_typing(&before.place)).await;
            }
        }
        Ok(!awaited.is_empty())
    }

    async fn keep_sending(&self) {
        let (mut stirred, mut failures) = (self.node.duties.stirred.subscribe(), 0);
        loop {
            stirred.mark_unchanged();
            match self.send_next().await {
                Ok(true) => failures = 0,
                Ok(false) => _ = stirred.changed().await,
                Err(setback) => self.back_off(setback, &mut failures).await,
            }
        }
    }

    /// A message leaves the outbox once the messenger has it, or has refused it for good.
    async fn send_next(&self) -> Result<bool, Setback> {
        let Some(next) = self.kept().await?.line.outbox.pop_front() else { return Ok(false) };
        let parts = next.body.split(M::MAX_LENGTH);
        let count = parts.len();
        let part = |(index, body)| Outgoing {
            place: next.place.clone(),
            body,
            buttons: next.buttons.clone().filter(|_| index + 1 == count),
        };
        let mut parts = parts.into_iter().enumerate().map(part);
        if let Some(first) = parts.next() {
            match self.messenger.send(&first).await {
                Err(fault) if fault.is_final => note_error(&self.node, self.id, fault.words).await,
                sent => sent?,
            }
        }
        let rest: Vec<_> = parts.collect();
        self.change(|bot| {
            if bot.line.outbox.pop_front_if(|front| *front == next).is_some() {
                rest.into_iter().rev().for_each(|part| bot.line.outbox.push_front(part));
            }
        })
        .await?;
        sleep(SENDING_GAP).await;
        Ok(true)
    }
}

impl Kept {
    fn take_news(&mut self, conversation: &str, said: u64, news: News) {
        let (Some(mut awaited), words) = (self.line.awaited.remove(conversation), words(self.settings.language)) else {
            return;
        };
        for told in news.told {
            let body = match told {
                Told::Reply { speaker: Some(name), text } => RichText::from_markdown(&text).headed(&name),
                Told::Reply { speaker: None, text } => RichText::from_markdown(&text),
                Told::PassedTo(name) => RichText::plain(&format!("→ {name}")),
                Told::Failure(detail) => RichText::plain(&detail).headed(words.failed),
                Told::Stopped => RichText::plain(words.stopped),
            };
            self.say(&awaited.place, body);
        }
        for Asked { id, is_question, has_several, text } in
            news.asked.iter().filter(|it| !awaited.asked.contains(&it.id))
        {
            let (body, buttons) = match is_question {
                true if *has_several => (RichText::plain(text).headed(words.questions), None),
                true => (RichText::plain(text).headed(words.question), None),
                false if text.len() > MAX_REQUEST_BYTES => {
                    (RichText::plain(words.too_long_to_allow).headed(words.permission), None)
                }
                false => (
                    RichText::code(text).headed(words.permission),
                    Some((*id, [words.allow, words.deny].map(str::to_owned))),
                ),
            };
            self.line.outbox.push_back(Outgoing { place: awaited.place.clone(), body, buttons });
        }
        (awaited.after, awaited.asked) = (news.after, news.asked.iter().map(|it| it.id).collect());
        if news.is_busy || awaited.said != said {
            self.line.awaited.insert(conversation.to_owned(), awaited);
        }
    }
}
