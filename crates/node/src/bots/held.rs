//! Messages that waited long at the messenger, as while the hub was away. What was wanted then may do harm now,
//! so each runs only when a person says so.

use model::{
    Millis,
    ids::{EntryId, ThreadId},
    text::one_line,
};
use serde::{Deserialize, Serialize};

use super::{
    Kept, RichText,
    messenger::{Message, Outgoing},
    words::words,
};

const OLD_AFTER: Millis = 10 * 60_000;
/// Beyond this the oldest are dropped, and their buttons say that they are no longer open.
const MAX_HELD: usize = 100;
const QUOTED_CHARS: usize = 1000;

/// Stored as JSON.
#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    pub place: String,
    pub person: String,
    pub message: Message,
}

pub fn is_old(message: &Message, now: Millis) -> bool {
    now - message.sent_at > OLD_AFTER
}

impl Held {
    /// What its buttons carry, as those of a permission request carry the id of its entry.
    pub fn id(&self) -> EntryId {
        EntryId::new(ThreadId::derive(&[&self.place]), &self.message.id)
    }
}

impl Kept {
    /// Keeps the message, and asks whether to send it.
    pub(super) fn hold(&mut self, held: Held) {
        let words = words(self.settings.language);
        let names = held.message.files.iter().map(|(_, name)| name.as_str());
        let content: Vec<_> = [held.message.text.as_str()].into_iter().chain(names).collect();
        self.line.outbox.push_back(Outgoing {
            place: held.place.clone(),
            body: RichText::plain(&one_line(&content.join(" "), QUOTED_CHARS)).headed(words.old_message),
            buttons: Some((held.id(), [words.send, words.discard].map(str::to_owned))),
        });
        self.line.held.push_back(held);
        if self.line.held.len() > MAX_HELD {
            self.line.held.pop_front();
        }
    }
}
