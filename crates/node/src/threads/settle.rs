//! When a turn ends, decides which of its live entries the transcript has taken over, and where the rest belong.

use std::collections::HashMap;

use model::{
    Millis,
    chat::TurnState,
    entry::{Body, Decision, Failure, Notice, Role, Tool, ToolStatus},
    ids::EntryId,
    link::{JournalItem, Layer},
    question::Reply,
    text::one_line,
    transcript::{Order, Placed},
};

use super::overlay::Overlay;
use crate::library::Inspection;

const TOLD_OUTPUT_CHARS: usize = 300;

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Done,
    Stopped,
    Failed(Failure),
    /// The provider refused the request itself, and would again.
    Rejected(Failure),
    /// A limit or an outage of the provider, which passes by itself, with the time of its end if the agent gave one.
    Outage(Failure, Option<Millis>),
}

impl Outcome {
    pub fn state(&self) -> TurnState {
        match self {
            Self::Done => TurnState::Done,
            Self::Stopped => TurnState::Stopped,
            Self::Failed(_) | Self::Rejected(_) | Self::Outage(..) => TurnState::Failed,
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        let (Self::Failed(failure) | Self::Rejected(failure) | Self::Outage(failure, _)) = self else { return None };
        Some(failure)
    }
}

/// `written` is what the transcript gained during the turn.
pub fn settle(mut overlay: Overlay, written: &Inspection, outcome: Outcome) -> Vec<JournalItem> {
    let by_id: HashMap<EntryId, &Placed> = written.entries.iter().map(|placed| (placed.entry.id, placed)).collect();
    let is_whole = outcome == Outcome::Done && written.has_answer() && !written.facts.turn_open;
    let (own, end) = own_part(&overlay, written);
    let mut hidden: Vec<EntryId> = Vec::new();
    // A command such as `/context` calls no model. The transcript has its output too, but as bare text.
    if overlay.is_command() && overlay.has_answer() && !written.has_answer() && outcome == Outcome::Done {
        let outputs = own.iter().filter(|it| matches!(it.entry.body, Body::Notice(Notice::Info(_))));
        let is_reply = |(_, placed): &(Layer, Placed)| matches!(placed.entry.body, Body::Reply(_));
        hidden.extend(outputs.filter(|_| overlay.entries.iter().any(is_reply)).map(|it| it.entry.id));
    }
    let is_cut_off = outcome != Outcome::Done;
    let ending = match outcome {
        Outcome::Done => None,
        Outcome::Stopped => Some(Body::Notice(Notice::Stopped)),
        Outcome::Failed(failure) | Outcome::Rejected(failure) | Outcome::Outage(failure, _) => {
            Some(Body::Error(failure))
        }
    };
    let ending = ending.map(|body| {
        let tells_the_same = |other: &Body| {
            matches!((other, &body), (Body::Error(_), Body::Error(_)) | (Body::Notice(Notice::Stopped), _))
        };
        hidden.extend(own.iter().filter(|it| tells_the_same(&it.entry.body)).map(|it| it.entry.id));
        overlay.keep("ending", body)
    });
    let is_entry = |item: &JournalItem| matches!(item, JournalItem::Entry { .. });
    let mut items: Vec<_> = overlay.changes().into_iter().filter(|item| !is_entry(item)).collect();
    let mut position = Order::before_line(overlay.first_line, 0).position;
    let mut unmatched: Vec<&Placed> = own.iter().collect();
    for (mut layer, mut placed) in overlay.entries {
        let id = placed.entry.id;
        let twin = by_id.get(&id).copied().or_else(|| {
            let index = unmatched.iter().position(|other| is_twin(&placed, other))?;
            Some(unmatched.remove(index))
        });
        position = if Some(id) == ending { end } else { position.max(twin.map_or(position, |it| it.order.position)) };
        placed.order.position = position;
        let keeps = match &mut placed.entry.body {
            // Ours stays: its id is already known to readers, and some agents drop a prompt that failed.
            Body::Prompt(_) => {
                hidden.extend(twin.map(|twin| twin.entry.id));
                placed.entry.records = twin.map(|twin| twin.entry.records.clone()).unwrap_or_default();
                true
            }
            Body::Permission(permission) => {
                permission.decision.get_or_insert(Decision::Expired);
                true
            }
            Body::Question(question) => {
                question.outcome.get_or_insert(Reply::Expired);
                true
            }
            _ if layer == Layer::Journal => true,
            _ if is_whole => false,
            Body::Tool(tool) => {
                if tool.result.status == ToolStatus::Running {
                    tool.result.status = ToolStatus::Cancelled;
                }
                // A call that was cut off stays open in the transcript, so ours must win over it.
                let left_open = twin
                    .filter(|it| matches!(&it.entry.body, Body::Tool(it) if it.result.status == ToolStatus::Running));
                if let Some(twin) = left_open {
                    layer = Layer::Journal;
                    (placed.entry.call, placed.entry.records) = (twin.entry.call.clone(), twin.entry.records.clone());
                }
                // Gemini takes a turn that was cut off out of its transcript, with the calls that had run.
                if twin.is_none() && is_cut_off {
                    layer = Layer::Journal;
                }
                (twin.is_none() && !is_compaction(tool)) || left_open.is_some()
            }
            Body::Todos(_) | Body::Notice(_) => !written.is_expected,
            _ => twin.is_none(),
        };
        items.push(JournalItem::Entry { id, layer, placed: keeps.then(|| Box::new(placed)) });
    }
    items.extend(hidden.into_iter().map(|id| JournalItem::Entry { id, layer: Layer::Journal, placed: None }));
    items
}

/// Adapters show a compaction as a tool call while it runs. The transcript has a notice for it.
fn is_compaction(tool: &Tool) -> bool {
    tool.name == "Compact conversation"
}

/// What the calls of a turn did, for those of them that its transcript lacks. Empty if it has them all.
pub fn unrecorded_calls(overlay: &Overlay, written: &Inspection) -> String {
    let mut told = String::new();
    for (_, placed) in &overlay.entries {
        if let Body::Tool(tool) = &placed.entry.body
            && written.entries.iter().all(|other| other.entry.id != placed.entry.id)
        {
            let status =
                if tool.result.status == ToolStatus::Running { "cut off" } else { tool.result.status.as_str() };
            let output = one_line(&tool.result.output.shown, TOLD_OUTPUT_CHARS);
            told += &format!("- {} {} ({status}) {output}\n", tool.name, tool.subject);
        }
    }
    told
}

/// After a crash, a terminal may have added turns of its own. Gives our turn's entries, and the position of its end.
fn own_part<'a>(overlay: &Overlay, written: &'a Inspection) -> (&'a [Placed], i64) {
    let is_ours = |placed: &Placed| overlay.entries.first().is_some_and(|(_, prompt)| is_twin(prompt, placed));
    let prompt = written.entries.iter().position(is_ours);
    let rest = &written.entries[prompt.unwrap_or(0)..];
    let mut later = rest.iter().enumerate().skip(usize::from(prompt.is_some()));
    match later.find(|(_, placed)| placed.entry.role == Role::User) {
        Some((index, next_prompt)) => (&rest[..index], next_prompt.order.position - 1),
        None => (rest, Order::before_line(written.lines.max(overlay.first_line), 0).position),
    }
}

/// ACP does not echo prompts, and not every agent sends message ids, so these are matched by order and text.
fn is_twin(live: &Placed, written: &Placed) -> bool {
    let overlaps = |a: &str, b: &str| !b.trim().is_empty() && (a.contains(b.trim()) || b.contains(a.trim()));
    match (&live.entry.body, &written.entry.body) {
        // An agent may expand a command, and stores what we put before the prompt as part of it.
        (Body::Prompt(sent), Body::Prompt(stored)) => {
            let (sent, stored) = (one_line(&sent.text.shown, usize::MAX), one_line(&stored.text.shown, usize::MAX));
            let is_command = sent.starts_with(['/', '$']);
            written.entry.role == Role::User && (is_command || sent.is_empty() || overlaps(&sent, &stored))
        }
        (Body::Reply(live), Body::Reply(written)) => overlaps(&live.text.shown, &written.text.shown),
        (Body::Thinking(_), Body::Thinking(_)) => true,
        // Claude streams a model error as if it were a reply.
        (Body::Reply(live), Body::Error(failure)) => overlaps(&live.text.shown, &failure.detail),
        _ => false,
    }
}
