//! The session's file, and the messages that a model is sent of it.

use std::{
    collections::HashMap,
    fs::{self, File, OpenOptions},
    io::{self, BufRead, BufReader, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    time::{SystemTime, UNIX_EPOCH},
};

use genai::chat::{ChatMessage, ContentPart, MessageContent, ToolCall, ToolResponse};
use history::{
    builtin::{Line, Part, Record, call_id},
    json::Loose,
};
use model::{Millis, provider::ProviderKind};
use serde_json::{Value, json};

pub struct Transcript {
    path: PathBuf,
    /// A new session has none until its first prompt.
    file: Option<File>,
    /// What the model still knows: the latest summary, the lines that it kept, and all after it.
    pub lines: Vec<Line>,
}

impl Transcript {
    pub fn new(path: PathBuf) -> Self {
        Self { path, file: None, lines: Vec::new() }
    }

    pub fn open(path: PathBuf) -> io::Result<Self> {
        let mut file = OpenOptions::new().read(true).append(true).open(&path)?;
        let mut transcript = Self::new(path);
        for line in BufReader::new(&file).split(b'\n') {
            if let Ok(line) = serde_json::from_slice(&line?) {
                transcript.take(line);
            }
        }
        // A process that was ended while writing leaves half a line.
        let mut last = [b'\n'];
        file.read_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
        if last != [b'\n'] {
            file.write_all(b"\n")?;
        }
        Ok(Self { file: Some(file), ..transcript })
    }

    pub fn is_written(&self) -> bool {
        self.file.is_some()
    }

    /// Gives the line's id.
    pub fn append(&mut self, record: Record) -> io::Result<String> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as Millis);
        let id = uuid::Uuid::new_v4().simple().to_string();
        let line = Line { id: id.clone(), time, record };
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
                self.file.insert(OpenOptions::new().create(true).append(true).open(&self.path)?)
            }
        };
        file.write_all((serde_json::to_string(&line)? + "\n").as_bytes())?;
        self.take(line);
        Ok(id)
    }

    fn take(&mut self, line: Line) {
        if let Record::Summary { kept, .. } = &line.record {
            self.lines.retain(|earlier| kept.contains(&earlier.id));
            self.lines.insert(0, line);
        } else {
            self.lines.push(line);
        }
    }

    /// Where the latest turn begins.
    pub fn last_prompt(&self) -> Option<usize> {
        self.lines.iter().rposition(|line| matches!(line.record, Record::Prompt { .. }))
    }

    /// Whether the line is older than the latest summary, which kept it.
    pub fn was_kept(&self, line: &Line) -> bool {
        matches!(&self.lines[0].record, Record::Summary { kept, .. } if kept.contains(&line.id))
    }

    pub fn messages(&self, kind: ProviderKind, model: &str) -> Vec<ChatMessage> {
        let results = self.lines.iter().filter_map(|line| match &line.record {
            Record::Result { call, output, .. } => Some((call.as_str(), output.as_str())),
            _ => None,
        });
        let results: HashMap<_, _> = results.collect();
        let (mut messages, turn, mut unanswered) = (Vec::new(), self.last_prompt(), None);
        for (index, line) in self.lines.iter().enumerate() {
            match &line.record {
                Record::Summary { text, .. } => {
                    say(&mut messages, vec![format!("A summary of the conversation so far:\n\n{text}\n\n").into()]);
                }
                // A prompt that is retried is there twice.
                Record::Prompt { content } if unanswered.replace(content) != Some(content) => {
                    say(&mut messages, content.iter().map(user_part).collect());
                }
                Record::Reply { parts, spend } => {
                    unanswered = None;
                    // Providers want a model's thoughts back within its turn, and refuse another model's.
                    let thinks = Some(index) > turn && spend.as_ref().is_some_and(|spend| spend.model == model);
                    // Anthropic signs a thought together with all before it, which a summary has replaced.
                    let is_stale = kind == ProviderKind::Anthropic && self.was_kept(line);
                    messages.extend(reply(&line.id, parts, &results, (thinks && !is_stale).then_some(kind)));
                }
                _ => {}
            }
        }
        messages
    }
}

/// After a failed turn two prompts follow each other, which many chat templates refuse.
fn say(messages: &mut Vec<ChatMessage>, parts: Vec<ContentPart>) {
    match messages.last_mut().filter(|last| last.role == genai::chat::ChatRole::User) {
        Some(last) => last.content.extend(parts),
        None => messages.push(ChatMessage::user(MessageContent::from_parts(parts))),
    }
}

fn user_part(block: &Value) -> ContentPart {
    match block["type"].text() {
        "image" => ContentPart::from_binary_base64(block["mimeType"].text(), block["data"].text(), None),
        _ => ContentPart::from_text(block["text"].text()),
    }
}

/// The model's message, and the results of its calls.
fn reply(
    native: &str,
    parts: &[Part],
    results: &HashMap<&str, &str>,
    thoughts_for: Option<ProviderKind>,
) -> Vec<ChatMessage> {
    let (mut content, mut responses) = (Vec::new(), Vec::new());
    for (index, part) in parts.iter().enumerate() {
        match (part, thoughts_for) {
            (Part::Text(text), _) if !text.trim().is_empty() => content.push(ContentPart::from_text(text)),
            (Part::Call { id, name, input }, _) => {
                let own_id = call_id(native, index);
                let call = ToolCall {
                    call_id: if id.is_empty() { own_id.clone() } else { id.clone() },
                    fn_name: name.clone(),
                    fn_arguments: if input.is_object() { input.clone() } else { json!({}) },
                    thought_signatures: None,
                };
                let output = results.get(own_id.as_str()).unwrap_or(&"The turn was stopped before this call ended.");
                responses.push(ToolResponse::from_tool_call(&call, *output));
                content.push(ContentPart::ToolCall(call));
            }
            (Part::Thinking(text), Some(ProviderKind::Anthropic | ProviderKind::Openai)) => {
                content.push(ContentPart::ReasoningContent(text.clone()));
            }
            (Part::Signature(signature), Some(_)) => content.push(ContentPart::ThoughtSignature(signature.clone())),
            (Part::Opaque(data), Some(_)) => content.push(ContentPart::from_custom(data.clone(), None)),
            _ => {}
        }
    }
    let said =
        content.iter().any(|part| part.is_text() || part.is_tool_call()).then(|| ChatMessage::assistant(content));
    let told = (!responses.is_empty()).then(|| ChatMessage::tool(MessageContent::from_tool_responses(responses)));
    said.into_iter().chain(told).collect()
}
