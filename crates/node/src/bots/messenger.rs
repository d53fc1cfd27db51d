//! All that a bot needs of a messenger. Ids are the messenger's own, and are opaque here.

use std::time::Duration;

use model::{Millis, ids::EntryId};
use serde::{Deserialize, Serialize};

use super::RichText;

pub trait Messenger: Send + Sync {
    /// Of one message, in UTF-16 units.
    const MAX_LENGTH: usize;

    fn username(&self) -> impl Future<Output = Result<String, Fault>> + Send;

    /// Waits a while for what follows the cursor. The messenger may forget all before it.
    fn receive(&self, cursor: Option<&str>) -> impl Future<Output = Result<Vec<Update>, Fault>> + Send;

    fn download(&self, file: &str) -> impl Future<Output = Result<Vec<u8>, Fault>> + Send;

    fn send(&self, message: &Outgoing) -> impl Future<Output = Result<(), Fault>> + Send;

    fn show_typing(&self, place: &str) -> impl Future<Output = ()> + Send;

    /// Tells the person who pressed a button what came of it, and takes the buttons away.
    fn acknowledge(&self, press: &str, words: &str) -> impl Future<Output = ()> + Send;
}

pub struct Update {
    /// For what follows it.
    pub cursor: String,
    /// `None` for what is not a person's doing.
    pub event: Option<Event>,
}

pub struct Event {
    /// A private chat, a group or a group's topic. A person's private chat has the person's id.
    pub place: String,
    pub is_group: bool,
    pub person: model::bot::Paired,
    pub kind: EventKind,
}

pub enum EventKind {
    Message(Message),
    Press { id: String, request: EntryId, allow: bool },
}

/// With neither text nor files, it is of a kind that cannot be passed on. Stored as JSON while it is held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: String,
    pub text: String,
    /// Each one's id and name.
    pub files: Vec<(String, String)>,
    /// By the messenger's clock.
    pub sent_at: Millis,
    /// The same for the files that were sent together.
    pub album: Option<String>,
}

/// Stored as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outgoing {
    pub place: String,
    pub body: RichText,
    /// A permission request or a held message, with the labels of the buttons that allow and deny it.
    pub buttons: Option<(EntryId, [String; 2])>,
}

/// It never holds the bot's token.
#[derive(Debug)]
pub struct Fault {
    pub words: String,
    /// Trying the same again cannot help.
    pub is_final: bool,
    /// As the messenger asked.
    pub wait: Option<Duration>,
}
