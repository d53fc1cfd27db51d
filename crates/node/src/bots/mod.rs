//! An agent's bots, and what a person does to them.

mod hearing;
mod held;
mod messenger;
mod parts;
mod rich;
mod telegram;
mod words;
mod worker;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use anyhow::{Result, ensure};
use messenger::Outgoing;
use model::{
    Millis,
    bot::{Bot, BotPatch, BotRequest, BotSettings, BotState, Paired},
    error::{AppError, AppResult},
    ids::{AgentId, BotId, EntryId},
};
pub use rich::RichText;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Node, locked, now, store::Record};

const CODE_LASTS: Millis = 60 * 60_000;
/// While the messenger cannot be reached, later notifications are dropped.
const MAX_WAITING: usize = 200;

/// Stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    pub id: BotId,
    agent: AgentId,
    settings: BotSettings,
    people: Vec<Paired>,
    /// With the time at which it lapses.
    code: Option<(String, Millis)>,
    last_error: Option<(String, Millis)>,
    line: Line,
}

/// All that belongs to the bot's account in the messenger. It is saved together, so no message is lost or taken twice.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Line {
    username: String,
    /// With the time at which it was given.
    cursor: Option<(String, Millis)>,
    /// By place.
    conversations: BTreeMap<String, String>,
    /// By conversation: those whose answer has not all been passed on.
    awaited: BTreeMap<String, Awaited>,
    outbox: VecDeque<Outgoing>,
    /// Old messages that wait for a person to say whether they are still wanted.
    held: VecDeque<held::Held>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Awaited {
    place: String,
    after: i64,
    /// Counts its messages, so that an answer to the earlier ones does not end the wait.
    said: u64,
    asked: Vec<EntryId>,
}

impl Record for Kept {
    const KIND: &str = "bot";

    fn ids(&self) -> (Uuid, Uuid) {
        (self.id.0, self.agent.0)
    }
}

impl Kept {
    /// What it was about to send may have been sent since.
    pub fn settle_restored(&mut self) {
        self.settings.paused = true;
        self.line.awaited.clear();
        self.line.outbox.clear();
        self.line.held.clear();
        self.code = None;
    }

    fn live_code(&self) -> Option<&str> {
        // A code that was made under a clock that ran ahead must not last until that time.
        let is_live = |lapses: Millis| (1..=CODE_LASTS).contains(&(lapses - now()));
        self.code.as_ref().filter(|(_, lapses)| is_live(*lapses)).map(|(code, _)| code.as_str())
    }

    fn new_code(&mut self) {
        self.code = Some((Uuid::new_v4().simple().to_string()[..12].to_uppercase(), now() + CODE_LASTS));
    }

    fn say(&mut self, place: &str, body: RichText) {
        self.line.outbox.push_back(Outgoing { place: place.to_owned(), body, buttons: None });
    }

    fn unpair(&mut self, person: &str) {
        let is_theirs = |place: &str| place.split('/').next() == Some(person);
        self.people.retain(|paired| paired.id != person);
        self.line.awaited.retain(|_, awaited| !is_theirs(&awaited.place));
        self.line.outbox.retain(|message| !is_theirs(&message.place));
        self.line.held.retain(|held| held.person != person);
    }
}

/// A token begins with the id of the bot's account.
fn account_of(settings: &BotSettings) -> Option<&str> {
    settings.token.split_once(':').map(|(account, _)| account)
}

impl Node {
    pub(crate) async fn use_bots(self: &Arc<Self>, agent: AgentId, request: BotRequest) -> Result<Vec<Bot>> {
        self.agents.get(agent)?;
        let (own, _alone) =
            (async |id: BotId| self.store.record_of::<Kept>(agent.0, id.0).await, self.duties.changing.lock().await);
        let id = match request {
            BotRequest::List => {
                return Ok(self
                    .store
                    .records(Some(agent.0))
                    .await?
                    .into_iter()
                    .rev()
                    .map(|bot| self.show_bot(bot))
                    .collect());
            }
            BotRequest::Remove(id) => return self.drop_duty(own(id).await?.id.0).await.map(|()| Vec::new()),
            BotRequest::Save(id, patch) => self.save_bot(agent, id, patch).await?,
            BotRequest::NewCode(id) => {
                self.store.change_record(own(id).await?.id.0, Kept::new_code).await.map(|()| id)?
            }
            BotRequest::Unpair(id, person) => self
                .store
                .change_record(own(id).await?.id.0, |bot: &mut Kept| bot.unpair(&person))
                .await
                .map(|()| id)?,
        };
        self.duties_changed();
        Ok(vec![self.show_bot(own(id).await?)])
    }

    fn show_bot(&self, bot: Kept) -> Bot {
        let state = match locked(&self.duties.connected).get(&bot.id) {
            _ if bot.settings.paused => BotState::Paused,
            None => BotState::Connecting,
            Some(true) => BotState::Online,
            Some(false) => BotState::Failing,
        };
        let (pairing_code, (last_error, last_error_at)) = (bot.live_code().map(str::to_owned), bot.last_error.unzip());
        let Kept { id, settings: BotSettings { api_url, language, .. }, people, line: Line { username, .. }, .. } = bot;
        Bot { id, username, api_url, language, state, last_error, last_error_at, people, pairing_code }
    }

    async fn save_bot(self: &Arc<Self>, agent: AgentId, id: Option<BotId>, patch: BotPatch) -> Result<BotId> {
        let old = match id {
            Some(id) => self.store.record_of::<Kept>(agent.0, id.0).await?.settings,
            None => BotSettings::default(),
        };
        let settings = checked(patch, &old)?;
        // Two that poll for one account would take each other's messages.
        let is_rival = |other: &Kept| Some(other.id) != id && account_of(&other.settings) == account_of(&settings);
        let rival = self.store.records::<Kept>(None).await?.into_iter().find(is_rival);
        ensure!(
            rival.is_none(),
            AppError::AlreadyThere(rival.map(|it| format!("@{}", it.line.username)).unwrap_or_default())
        );
        let bot = match id {
            Some(id) => {
                self.duties.dismiss(id.0).await;
                let change = |bot: &mut Kept| {
                    if account_of(&settings) != account_of(&old) {
                        bot.line = Line::default();
                    }
                    (bot.settings, bot.last_error) = (settings, None);
                    bot.clone()
                };
                self.store.change_record(id.0, change).await?
            }
            None => {
                let (people, code, last_error, line) = Default::default();
                let mut bot = Kept { id: BotId(Uuid::now_v7()), agent, settings, people, code, last_error, line };
                bot.new_code();
                self.store.put_record(&bot).await.map(|()| bot)?
            }
        };
        self.start_bot(&bot);
        Ok(bot.id)
    }

    pub(crate) async fn start_bots(self: &Arc<Self>) -> Result<()> {
        self.store.records(None).await?.iter().for_each(|bot| self.start_bot(bot));
        Ok(())
    }

    fn start_bot(self: &Arc<Self>, bot: &Kept) {
        locked(&self.duties.connected).remove(&bot.id);
        if !bot.settings.paused {
            let messenger = telegram::Telegram::new(&bot.settings.api_url, &bot.settings.token);
            self.duties.employ(bot.id.0, worker::work(self.clone(), bot.id, messenger));
        }
    }

    /// To each paired person. A bot that is paused or gone says nothing.
    pub(crate) async fn announce(&self, id: BotId, body: RichText) -> Result<()> {
        let add = |bot: &mut Kept| {
            if !bot.settings.paused && bot.line.outbox.len() < MAX_WAITING {
                bot.people.clone().iter().for_each(|person| bot.say(&person.id, body.clone()));
            }
        };
        match self.store.change_record(id.0, add).await {
            Err(error) if error.downcast_ref() != Some(&AppError::NotFound) => return Err(error),
            _ => self.duties_changed(),
        }
        Ok(())
    }
}

fn checked(mut patch: BotPatch, old: &BotSettings) -> AppResult<BotSettings> {
    // As it is copied from BotFather's message, or from an address.
    patch.token = patch.token.map(|it| it.trim().trim_start_matches("bot").to_owned()).filter(|it| !it.is_empty());
    patch.api_url = patch.api_url.map(|url| match url.trim().trim_end_matches('/') {
        "" => BotSettings::default().api_url,
        url => url.to_owned(),
    });
    let has_token = patch.token.is_some();
    let new = patch.applied_to(old.clone());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let parts = new.token.split_once(':');
    if !parts.is_some_and(|(account, secret)| {
        account.parse::<u64>().is_ok() && !secret.is_empty() && secret.chars().all(is_plain)
    }) {
        return Err(AppError::BadToken);
    }
    // An address with the token in it would be shown.
    let is_web = reqwest::Url::parse(&new.api_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_web || new.api_url.contains(&new.token) {
        return Err(AppError::BadAddress(new.api_url.replace(&new.token, model::mcp::MASK)));
    }
    if new.api_url != old.api_url && !has_token { Err(AppError::SecretAgain) } else { Ok(new) }
}
