//! A messenger delivers a long paste or an album as several messages, and does not say how many. This joins them. No IO.

use model::Millis;

use super::messenger::{Event, EventKind, Message, Update};

/// The parts of one paste are sent within this time of each other.
const PART_GAP: Millis = 3000;

/// Updates whose parts have been joined.
pub struct Joined {
    pub updates: Vec<Update>,
    /// More parts of a message may be on their way.
    pub may_go_on: bool,
}

/// The last part so far of a message that may have more.
struct OpenEnd {
    /// Of the joined message, among the updates.
    index: usize,
    place: String,
    person: String,
    album: Option<String>,
    sent_at: Millis,
    /// It fills a message, so it was cut wherever that was, and not at a space.
    is_full: bool,
}

impl OpenEnd {
    /// An app cuts a long text at a line's end or a space, anywhere in the second half of what a message holds.
    fn of(index: usize, event: &Event, part: &Message, max_length: usize) -> Option<Self> {
        let length = part.text.encode_utf16().count();
        let is_long_text = part.files.is_empty() && length >= max_length / 2;
        (part.album.is_some() || is_long_text).then(|| Self {
            index,
            place: event.place.clone(),
            person: event.person.id.clone(),
            album: part.album.clone(),
            sent_at: part.sent_at,
            is_full: length >= max_length,
        })
    }

    fn is_followed_by(&self, next: &Message) -> bool {
        match &self.album {
            Some(_) => next.album == self.album,
            None => next.files.is_empty() && next.sent_at - self.sent_at <= PART_GAP,
        }
    }
}

/// `max_length` is that of one message, in UTF-16 units.
pub fn join(received: Vec<Update>, max_length: usize) -> Joined {
    let mut updates: Vec<Update> = Vec::new();
    let mut open_ends: Vec<OpenEnd> = Vec::new();
    for update in received {
        let Some(event @ Event { kind: EventKind::Message(part), .. }) = &update.event else {
            updates.push(update);
            continue;
        };
        let is_same_writer = |end: &mut OpenEnd| end.place == event.place && end.person == event.person.id;
        let before = open_ends.extract_if(.., is_same_writer).next().filter(|end| end.is_followed_by(part));
        let index = before.as_ref().map_or(updates.len(), |end| end.index);
        open_ends.extend(OpenEnd::of(index, event, part, max_length));
        let Some(before) = before else {
            updates.push(update);
            continue;
        };
        if let Some(Event { kind: EventKind::Message(whole), .. }) = &mut updates[index].event {
            if !before.is_full && !whole.text.is_empty() && !part.text.is_empty() {
                whole.text.push('\n');
            }
            whole.text += &part.text;
            whole.files.extend(part.files.iter().cloned());
        }
        // The cursor passes this part with whatever came just before it, which may be another person's message.
        if let Some(last) = updates.last_mut() {
            last.cursor = update.cursor;
        }
    }
    Joined { updates, may_go_on: !open_ends.is_empty() }
}

#[cfg(test)]
mod tests {
    use model::bot::Paired;

    use super::*;

    /// Each is a person, a text and a time in seconds. A message holds 8 units.
    fn joined(messages: &[(&str, &str, Millis)]) -> (Vec<String>, bool) {
        let update = |(cursor, (person, text, seconds)): (usize, &(&str, &str, Millis))| {
            let message = Message {
                id: String::new(),
                text: (*text).into(),
                files: Vec::new(),
                sent_at: seconds * 1000,
                album: None,
            };
            let person = Paired { id: (*person).into(), name: String::new() };
            let event = Event { place: "group".into(), is_group: true, person, kind: EventKind::Message(message) };
            Update { cursor: cursor.to_string(), event: Some(event) }
        };
        let Joined { updates, may_go_on } = join(messages.iter().enumerate().map(update).collect(), 8);
        let shown = |update: Update| match update.event.unwrap().kind {
            EventKind::Message(message) => format!("{} {}", update.cursor, message.text),
            EventKind::Press { .. } => unreachable!(),
        };
        (updates.into_iter().map(shown).collect(), may_go_on)
    }

    #[test]
    fn only_one_persons_long_parts_that_come_together_are_joined() {
        let paste = [("a", "12345678", 0), ("a", "9 abc", 1), ("b", "hi", 1), ("a", "d", 2), ("a", "e", 2)];
        assert_eq!(joined(&paste), (vec!["1 123456789 abc\nd".into(), "3 hi".into(), "4 e".into()], false));
        assert_eq!(joined(&[("a", "12345", 0), ("a", "later", 60)]), (vec!["0 12345".into(), "1 later".into()], true));
    }
}
