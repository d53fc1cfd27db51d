//! What a bot does with one update. The cursor passes it in the change that stores its effect, once the hub has it.

use model::{
    bot::{Act, Paired},
    error::{AppError, AppResult},
    ids::EntryId,
    link::Attachment,
};

use super::{
    Awaited, Kept, RichText,
    held::{Held, is_old},
    messenger::{Event, EventKind, Message, Messenger, Update},
    words::words,
    worker::{Setback, Worker},
};
use crate::now;

enum Effect {
    Nothing,
    Answer(RichText),
    Pair(Paired),
    NewChat,
    Said {
        conversation: String,
        after: i64,
    },
    Hold(Held),
    /// A held message is no longer held, and this came of it.
    Release(EntryId, Box<Effect>),
}

/// `/name` or `/name@bot`, and not a path.
fn is_command(word: &str) -> bool {
    let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    word.strip_prefix('/').is_some_and(|rest| rest.splitn(2, '@').all(is_name))
}

/// While the hub is away, the update stays with the messenger.
fn unless_away<T>(result: AppResult<T>) -> Result<AppResult<T>, Setback> {
    match result {
        Err(away @ (AppError::Unreachable | AppError::NodeOffline)) => Err(Setback::Own(away.into())),
        result => Ok(result),
    }
}

impl<M: Messenger> Worker<M> {
    pub async fn hear(&self, Update { cursor, event }: Update) -> Result<(), Setback> {
        let (bot, place) = (self.kept().await?, event.as_ref().map(|event| event.place.clone()).unwrap_or_default());
        let effect = match event {
            Some(event) => self.effect_of(&bot, event).await?,
            None => Effect::Nothing,
        };
        let is_pairing = matches!(effect, Effect::Pair(_));
        self.change(|bot| {
            bot.line.cursor = Some((cursor, now()));
            bot.apply(place, effect);
        })
        .await?;
        if is_pairing {
            self.node.duties_changed();
        }
        Ok(())
    }

    async fn effect_of(&self, bot: &Kept, Event { place, is_group, person, kind }: Event) -> Result<Effect, Setback> {
        let (is_paired, words) = (bot.people.iter().any(|paired| paired.id == person.id), words(bot.settings.language));
        let message = match kind {
            EventKind::Message(message) => message,
            EventKind::Press { id, request, allow } if is_paired => {
                return self.press(bot, &place, &id, (request, allow)).await;
            }
            EventKind::Press { .. } => return Ok(Effect::Nothing),
        };
        let text = &message.text;
        let last_word = text.split_whitespace().last().filter(|_| text.split_whitespace().count() <= 2);
        if last_word.zip(bot.live_code()).is_some_and(|(word, code)| word.eq_ignore_ascii_case(code)) {
            return Ok(Effect::Pair(person));
        }
        let first_word = text.split_whitespace().next().filter(|word| is_command(word)).unwrap_or_default();
        let (command, addressee) = first_word.split_once('@').unwrap_or((first_word, &bot.line.username));
        if !is_paired || !addressee.eq_ignore_ascii_case(&bot.line.username) {
            return Ok(Effect::Nothing);
        }
        Ok(match command.to_lowercase().as_str() {
            "/start" | "/help" => Effect::Answer(RichText::plain(words.help)),
            "/new" => Effect::NewChat,
            "/stop" => {
                let running = bot.line.awaited.iter().filter(|(_, awaited)| awaited.place == place);
                for conversation in running.map(|(conversation, _)| conversation).collect::<Vec<_>>() {
                    let _ = unless_away(self.relay(conversation, Act::Stop).await)?;
                }
                Effect::Nothing
            }
            // In a group, this is also how a person's joining is told.
            _ if text.trim().is_empty() && message.files.is_empty() => match is_group {
                true => Effect::Nothing,
                false => Effect::Answer(RichText::plain(words.unsupported)),
            },
            _ => {
                let text = text.replacen(first_word, command, 1);
                let text = if is_group { format!("{text}\n\n— {}", person.name) } else { text };
                let message = Message { text, ..message };
                if is_old(&message, now()) {
                    Effect::Hold(Held { place, person: person.id, message })
                } else {
                    self.say(bot, &place, message).await?
                }
            }
        })
    }

    async fn press(
        &self,
        bot: &Kept,
        place: &str,
        id: &str,
        (request, allow): (EntryId, bool),
    ) -> Result<Effect, Setback> {
        let words = words(bot.settings.language);
        if let Some(held) = bot.line.held.iter().find(|held| held.place == place && held.id() == request) {
            let effect = if allow { self.say(bot, place, held.message.clone()).await? } else { Effect::Nothing };
            self.messenger.acknowledge(id, if allow { words.sent } else { words.discarded }).await;
            return Ok(Effect::Release(request, Box::new(effect)));
        }
        let mut is_taken = false;
        let asks = |(_, awaited): &(&String, &Awaited)| awaited.place == place && awaited.asked.contains(&request);
        if let Some((conversation, _)) = bot.line.awaited.iter().find(asks) {
            is_taken = unless_away(self.relay(conversation, Act::Answer { request, allow }).await)?.is_ok();
        }
        let told = if allow { words.allowed } else { words.denied };
        self.messenger.acknowledge(id, if is_taken { told } else { words.already_answered }).await;
        Ok(Effect::Nothing)
    }

    async fn say(&self, bot: &Kept, place: &str, message: Message) -> Result<Effect, Setback> {
        let Message { id, text, files: named, .. } = message;
        let id = format!("{} {id}", bot.line.username);
        let words = words(bot.settings.language);
        let refusal = |reason: &str| Effect::Answer(RichText::plain(reason).headed(words.not_sent));
        let mut files = Vec::new();
        for (file, name) in named {
            match self.messenger.download(&file).await {
                Err(fault) if fault.is_final => return Ok(refusal(&fault.words)),
                bytes => files.push(Attachment { name, bytes: bytes? }),
            }
        }
        let mut conversation = bot.line.conversations.get(place).unwrap_or(&id).clone();
        let act = Act::Say { agent: bot.agent, id: id.clone(), text, files };
        let mut result = self.relay(&conversation, act.clone()).await;
        // Its chat was deleted.
        if result == Err(AppError::NotFound) {
            result = self.relay(&id, act).await;
            conversation = id;
        }
        Ok(match unless_away(result)? {
            Ok(news) => Effect::Said { conversation, after: news.after },
            Err(AppError::BadAnswer(_)) => refusal(words.answers_do_not_fit),
            Err(error) => refusal(&error.to_string()),
        })
    }
}

impl Kept {
    fn apply(&mut self, place: String, effect: Effect) {
        let words = words(self.settings.language);
        match effect {
            Effect::Nothing => {}
            Effect::Answer(body) => self.say(&place, body),
            Effect::Pair(person) => {
                self.people.retain(|known| known.id != person.id);
                self.people.push(person);
                self.code = None;
                self.say(&place, RichText::plain(&format!("{} {}", words.paired, words.help)));
            }
            Effect::Hold(held) => self.hold(held),
            Effect::Release(id, effect) => {
                self.line.held.retain(|held| held.id() != id);
                self.apply(place, *effect);
            }
            Effect::NewChat => {
                self.line.conversations.remove(&place);
                self.say(&place, RichText::plain(words.new_chat));
            }
            Effect::Said { conversation, after } => {
                self.line.conversations.insert(place.clone(), conversation.clone());
                self.line
                    .awaited
                    .entry(conversation)
                    .or_insert(Awaited { place, after, said: 0, asked: Vec::new() })
                    .said += 1;
            }
        }
    }
}
