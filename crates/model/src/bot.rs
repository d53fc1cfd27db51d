//! An agent in a messenger.

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    ids::{AgentId, BotId, EntryId},
    link::Attachment,
    named_enum, settings,
};

settings! {
    BotSettings, BotPatch;
    /// From Telegram's BotFather. Never returned.
    token: String = String::new(),
    /// A new address needs the token again.
    api_url: String = "https://api.telegram.org".into(),
    /// Of the bot's own words.
    language: BotLanguage = BotLanguage::English,
    paused: bool = false,
}

named_enum!(BotLanguage {
    English = "en",
    Russian = "ru",
});

named_enum!(BotState {
    Connecting = "connecting",
    Online = "online",
    Failing = "failing",
    Paused = "paused",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Bot {
    pub id: BotId,
    /// In the messenger. Empty until it has connected.
    pub username: String,
    pub api_url: String,
    pub language: BotLanguage,
    pub state: BotState,
    pub last_error: Option<String>,
    pub last_error_at: Option<Millis>,
    pub people: Vec<Paired>,
    /// Whoever first sends it to the bot is paired.
    pub pairing_code: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Paired {
    pub id: String,
    pub name: String,
}

/// Each is answered with the bots that it is about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum BotRequest {
    List,
    Save(Option<BotId>, BotPatch),
    Remove(BotId),
    NewCode(BotId),
    Unpair(BotId, String),
}

/// What a bot does in a chat, through the hub. It reaches only the chats that its node began in this way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Relay {
    /// The id of the chat's first message.
    pub conversation: String,
    pub act: Act,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Act {
    /// A message with the same id is taken once.
    Say {
        agent: AgentId,
        id: String,
        text: String,
        files: Vec<Attachment>,
    },
    Stop,
    Answer {
        request: EntryId,
        allow: bool,
    },
    /// What the turns after the one of this number have said, and what waits for a person.
    Look {
        after: i64,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct News {
    /// The number to look after next time. For `Say`, the one before its turn.
    pub after: i64,
    pub told: Vec<Told>,
    pub asked: Vec<Asked>,
    pub is_busy: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Told {
    /// Markdown. It has a speaker in a chat with sub-agents.
    Reply {
        speaker: Option<String>,
        text: String,
    },
    PassedTo(String),
    Failure(String),
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Asked {
    pub id: EntryId,
    pub is_question: bool,
    /// It is several questions, which take a line each.
    pub has_several: bool,
    pub text: String,
}
