//! Near the end of the context window, a summary takes the place of the conversation.

use anyhow::{Result, ensure};
use genai::chat::ChatRequest;
use history::{
    builtin::{Line, Part, Record},
    content::text_of,
};
use model::text::without_middle;

use crate::session::Session;

const FULL_AT_PERCENT: u64 = 80;
/// A guess on the safe side, for text that no model has counted yet.
const BYTES_PER_TOKEN: u64 = 3;
const WINDOW_IF_UNKNOWN: u64 = 32_000;
const RESULT_BYTES: usize = 2000;
const TASK: &str = "Summarise the conversation below, so that you can go on with it from the summary alone. Keep what \
    the user wants and has ruled out, what was done and found, names of files, and what is left to do. Write only the summary.";

impl Session {
    /// By the tokens of the latest call, and a guess for what came after it.
    pub fn is_near_limit(&self) -> bool {
        let mut tokens = 0;
        for line in self.transcript.lines.iter().rev() {
            match &line.record {
                // A reply that a summary kept was counted with all that the summary replaced.
                Record::Reply { spend: Some(spend), .. }
                    if spend.usage.total() > 0 && !self.transcript.was_kept(line) =>
                {
                    tokens += spend.usage.total().cast_unsigned();
                    break;
                }
                _ => tokens += words(line, usize::MAX).len() as u64 / BYTES_PER_TOKEN,
            }
        }
        self.window().is_some_and(|window| tokens * 100 >= window * FULL_AT_PERCENT)
    }

    pub fn has_something_to_compact(&self) -> bool {
        let kept = self.kept_within_turn();
        let is_said = |line: &Line| matches!(line.record, Record::Prompt { .. } | Record::Reply { .. });
        self.transcript.lines.iter().any(|line| is_said(line) && !kept.contains(&line.id))
    }

    /// The turn's prompt, and its latest step, whose results the model has not seen.
    fn kept_within_turn(&self) -> Vec<String> {
        let turn = &self.transcript.lines[self.transcript.last_prompt().unwrap_or(0)..];
        let step = turn.iter().rposition(|line| matches!(line.record, Record::Reply { .. })).unwrap_or(turn.len());
        turn.iter().take(1).chain(&turn[step..]).map(|line| line.id.clone()).collect()
    }

    pub async fn compact(&mut self, within_turn: bool) -> Result<()> {
        let kept = if within_turn { self.kept_within_turn() } else { Vec::new() };
        let replaced = self.transcript.lines.iter().filter(|line| !kept.contains(&line.id));
        let text: String = replaced.map(|line| words(line, RESULT_BYTES)).collect();
        ensure!(!text.is_empty(), "there is nothing to compact yet");
        let room = self.window().unwrap_or(WINDOW_IF_UNKNOWN) * BYTES_PER_TOKEN * 2 / 3;
        let request = ChatRequest::from_user(format!("{TASK}\n\n{}", without_middle(&text, room as usize)));
        let (answer, spend) = self.call(request, false).await?;
        let text = |part| if let Part::Text(text) = part { Some(text) } else { None };
        let text: String = answer.parts.into_iter().filter_map(text).collect();
        ensure!(!text.trim().is_empty(), "the model gave an empty summary, so nothing was compacted");
        self.transcript.append(Record::Summary { text, kept, spend })?;
        Ok(())
    }
}

fn words(line: &Line, result_bytes: usize) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => format!("Assistant: {text}\n\n"),
        Part::Call { name, input, .. } => {
            format!("Tool call {name}: {}\n\n", without_middle(&input.to_string(), result_bytes))
        }
        _ => String::new(),
    };
    match &line.record {
        Record::Summary { text, .. } => format!("Earlier, in short: {text}\n\n"),
        Record::Prompt { content } => {
            let texts = content.iter().filter(|block| block["type"] == "text").cloned();
            format!("User: {}\n\n", text_of(&texts.collect()))
        }
        Record::Reply { parts, .. } => parts.iter().map(part).collect(),
        Record::Result { output, .. } => format!("Tool result: {}\n\n", without_middle(output, result_bytes)),
        Record::Session { .. } | Record::Stopped | Record::Error { .. } => String::new(),
    }
}
