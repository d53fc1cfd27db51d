//! The tool loop: ask the model, run what it calls, and ask again.

use std::time::Instant;

use anyhow::Result;
use genai::chat::{CacheControl, ChatRequest};
use history::{
    builtin::{Part, Record, Spend, call_id},
    json::Loose,
};
use model::usage::Usage;
use model::{Millis, provider::ProviderKind};
use serde_json::{Value, json};

use crate::{
    call::{Answer, CallError, NO_TOOLS, with_effort},
    session::Session,
};

/// Ends a model that calls tools in circles.
const MAX_STEPS: usize = 200;
const OVERFLOW: [&str; 6] = [
    "context length",
    "context size",
    "context window",
    "prompt is too long",
    "maximum number of tokens",
    "too many tokens",
];

fn tokens_in(bytes: usize) -> i64 {
    bytes.div_ceil(4) as i64
}

impl Session {
    pub async fn prompt(&mut self, content: Vec<Value>) -> Result<Value> {
        if !self.transcript.is_written() {
            self.transcript.append(Record::Session { folder: self.folder.display().to_string() })?;
        }
        let peer = self.client.peer.clone();
        let ended = tokio::select! {
            biased;
            ended = self.answer(content) => ended,
            () = peer.cancelled() => Ok("cancelled"),
        };
        // The provider bills a call that was cut off, but tells no figures. A guest must not escape the budget by Stop.
        let usage = self.estimate.take().filter(|_| self.tools.are_for_guest);
        let spend =
            usage.map(|usage| Spend { model: self.model.clone(), usage, duration: 0, context_window: self.window() });
        if !self.unfinished.is_empty() || spend.is_some() {
            let parts = Some(std::mem::take(&mut self.unfinished)).filter(|text| !text.is_empty()).map(Part::Text);
            self.transcript.append(Record::Reply { parts: parts.into_iter().collect(), spend })?;
        }
        match &ended {
            Ok("cancelled") => _ = self.transcript.append(Record::Stopped)?,
            Ok(_) => {}
            Err(error) => _ = self.transcript.append(Record::Error { message: format!("{error:#}") })?,
        }
        Ok(json!({"stopReason": ended?}))
    }

    async fn answer(&mut self, content: Vec<Value>) -> Result<&'static str> {
        if matches!(&content[..], [only] if only["text"].text().trim() == "/compact") {
            return self.compact(false).await.map(|()| "end_turn");
        }
        self.transcript.append(Record::Prompt { content })?;
        for failure in self.tools.take_failures() {
            self.client.update("notice", json!({"title": failure, "_meta": {"lasting": true}}));
        }
        for _ in 0..MAX_STEPS {
            let (Answer { parts, stop_reason, .. }, spend) = self.next_reply().await?;
            if let Some(size) = spend.context_window {
                self.client.update("usage_update", json!({"used": spend.usage.total(), "size": size}));
            }
            let reply = self.transcript.append(Record::Reply { parts: parts.clone(), spend: Some(spend) })?;
            self.unfinished.clear();
            // A call at the end of a reply that was cut may lack the end of its input.
            if stop_reason != "end_turn" || !parts.iter().any(|part| matches!(part, Part::Call { .. })) {
                return Ok(stop_reason);
            }
            for (index, part) in parts.iter().enumerate() {
                let Part::Call { name, input, .. } = part else { continue };
                let call = call_id(&reply, index);
                let (output, failed) = self.tools.run(&self.client, &call, name, input, self.is_planning()).await;
                self.transcript.append(Record::Result { call, output, failed })?;
            }
        }
        Ok("max_turn_requests")
    }

    async fn next_reply(&mut self) -> Result<(Answer, Spend)> {
        // The window depends on it. If the server cannot be reached, the call below says so.
        let _ = self.endpoint.ollama_model(&self.model).await;
        let mut is_compacted = false;
        let mut is_full = self.is_near_limit();
        loop {
            if is_full && !is_compacted && self.has_something_to_compact() {
                self.compact(true).await?;
                is_compacted = true;
            }
            match self.call(self.request(), true).await {
                Err(error) if error.mentions(&OVERFLOW) && !is_full => is_full = true,
                Err(error) if error.mentions(&NO_TOOLS) && self.tools.are_offered => self.tools.are_offered = false,
                answered => return Ok(answered?),
            }
        }
    }

    fn request(&self) -> ChatRequest {
        let kind = self.endpoint.provider.kind;
        let mut messages = self.transcript.messages(kind, &self.model);
        // Anthropic caches only up to a mark.
        if kind == ProviderKind::Anthropic
            && let Some(last) = messages.pop()
        {
            messages.push(last.with_options(CacheControl::Ephemeral));
        }
        let tools = Some(self.tools.offered(self.is_planning())).filter(|tools| !tools.is_empty());
        ChatRequest { tools, ..ChatRequest::new(messages).with_system(self.system_prompt()) }
    }

    /// With retries. A reply that `is_shown` is streamed to the chat.
    pub async fn call(&mut self, request: ChatRequest, is_shown: bool) -> Result<(Answer, Spend), CallError> {
        let mut retries = 0;
        loop {
            let (started, message) = (Instant::now(), uuid::Uuid::new_v4().to_string());
            let (client, unfinished) = (&self.client, &mut self.unfinished);
            let sent = self.tools.are_for_guest.then(|| serde_json::to_vec(&request).unwrap_or_default().len());
            let estimate = self.estimate.insert(Usage { input: tokens_in(sent.unwrap_or(0)), ..Usage::default() });
            let show = |part| {
                if let Part::Text(text) | Part::Thinking(text) = &part {
                    estimate.output += tokens_in(text.len());
                }
                let (kind, text) = match part {
                    Part::Text(text) if is_shown => {
                        *unfinished += &text;
                        ("agent_message_chunk", text)
                    }
                    Part::Thinking(text) if is_shown => ("agent_thought_chunk", text),
                    _ => return,
                };
                client.update(kind, json!({"messageId": message, "content": {"type": "text", "text": text}}));
            };
            let answered = self.endpoint.call(&self.model, request.clone(), with_effort(&self.effort), show).await;
            self.estimate = None;
            let error = match answered {
                Ok(answer) => {
                    let (duration, model) = (started.elapsed().as_millis() as Millis, self.model.clone());
                    let spend = Spend { model, usage: answer.usage, duration, context_window: self.window() };
                    return Ok((answer, spend));
                }
                Err(error) => error,
            };
            let Some(pause) = error.pause(retries) else { return Err(error) };
            self.unfinished.clear();
            self.client.update("notice", json!({"title": error.to_string(), "_meta": {"retrying": true}}));
            tokio::time::sleep(pause).await;
            retries += 1;
        }
    }
}
