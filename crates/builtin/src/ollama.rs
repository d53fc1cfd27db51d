//! Ollama's own API. Its OpenAI-compatible one cannot set the context window, and cuts what does not fit in silence.

use std::time::Duration;

use genai::chat::{BinarySource, ChatMessage, ChatOptions, ChatRequest, ChatRole, Tool};
use history::{builtin::Part, json::Loose};
use model::{
    provider::{FaultCause, ProviderKind},
    usage::Usage,
};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::{
    call::{Answer, CallError, SILENCE_LIMIT},
    endpoint::Endpoint,
};

const LOOK_LIMIT: Duration = Duration::from_secs(10);
/// Memory grows with the window, so a model gets more than this only if the person asks for it.
const USUAL_WINDOW: u64 = 32_768;

#[derive(Clone, Copy)]
pub struct OllamaModel {
    /// In tokens. Every request asks for it.
    pub window: u64,
    thinks: bool,
    /// Others can only be told whether to think.
    has_levels: bool,
}

impl Endpoint {
    /// `None` if the server is not Ollama.
    pub async fn look_for_ollama(&self, model: &str) -> Result<Option<OllamaModel>, CallError> {
        if self.provider.kind != ProviderKind::Openai || self.is_openai() || !self.provider.base_url.ends_with("/v1/") {
            return Ok(None);
        }
        let version = self.ollama(Method::GET, "version").timeout(LOOK_LIMIT).send().await?;
        if !version.json::<Value>().await.unwrap_or_default()["version"].is_string() {
            return Ok(None);
        }
        let shown = self.ollama(Method::POST, "show").json(&json!({"model": model})).timeout(LOOK_LIMIT).send().await?;
        let shown: Value = shown.json().await.unwrap_or_default();
        Ok(OllamaModel::described_by(&shown, self.provider.context_window))
    }

    pub async fn stream_from_ollama(
        &self,
        name: &str,
        model: OllamaModel,
        request: &ChatRequest,
        options: &ChatOptions,
        mut show: impl FnMut(Part),
    ) -> Result<Answer, CallError> {
        let silent = |_| CallError::new(FaultCause::Timeout, "the server has fallen silent");
        let sending = self.ollama(Method::POST, "chat").json(&model.body(name, request, options)).send();
        let mut response = successful(timeout(SILENCE_LIMIT, sending).await.map_err(silent)??).await?;
        let mut reply = Reply::default();
        let mut unread = Vec::new();
        while let Some(bytes) = timeout(SILENCE_LIMIT, response.chunk()).await.map_err(silent)?? {
            unread.extend_from_slice(&bytes);
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                let line: Value = serde_json::from_slice(&line).unwrap_or_default();
                if let Some(error) = line["error"].some_text() {
                    return Err(CallError::new(FaultCause::Server, error));
                }
                reply.take(&line["message"], &mut show);
                if line["done"].is_true() {
                    return Ok(reply.finish(&line));
                }
            }
        }
        Err(CallError::new(FaultCause::Server, "the answer was cut off"))
    }

    fn ollama(&self, method: Method, route: &str) -> RequestBuilder {
        let request =
            self.http.request(method, format!("{}api/{route}", self.provider.base_url.trim_end_matches("v1/")));
        if self.key().is_empty() { request } else { request.bearer_auth(self.key()) }
    }
}

async fn successful(response: Response) -> Result<Response, CallError> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let headers = response.headers().clone();
    let body = response.text().await?;
    let error = serde_json::from_str::<Value>(&body).unwrap_or_default()["error"].owned_text();
    Err(CallError::http(status, &headers, &error.unwrap_or(body)))
}

impl OllamaModel {
    /// The window is the person's, else the one in the model's own parameters, and never more than the model has.
    fn described_by(shown: &Value, chosen_window: Option<u32>) -> Option<Self> {
        let about = shown.get("model_info")?;
        let architecture = about["general.architecture"].text();
        let longest = about[format!("{architecture}.context_length")].as_u64().unwrap_or(u64::MAX);
        let in_parameters =
            shown["parameters"].text().lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        Some(Self {
            window: chosen_window.map(u64::from).or(in_parameters).unwrap_or(USUAL_WINDOW).min(longest),
            thinks: shown["capabilities"].items().contains(&"thinking".into()),
            has_levels: architecture == "gptoss",
        })
    }

    fn body(self, name: &str, request: &ChatRequest, options: &ChatOptions) -> Value {
        let system = request.system.iter().map(|text| json!({"role": "system", "content": text}));
        let mut body = json!({
            "model": name,
            "messages": system.chain(request.messages.iter().flat_map(messages_of)).collect::<Vec<_>>(),
            "tools": request.tools.iter().flatten().map(tool_of).collect::<Vec<_>>(),
            "options": {"num_ctx": self.window},
            // A conversation that is too long is then refused, and we compact it.
            "truncate": false,
        });
        if let Some(tokens) = options.max_tokens {
            body["options"]["num_predict"] = tokens.into();
        }
        if let Some(effort) = options.reasoning_effort.as_ref().and_then(|it| it.as_keyword()).filter(|_| self.thinks) {
            body["think"] = if self.has_levels { effort.into() } else { true.into() };
        }
        body
    }
}

fn tool_of(tool: &Tool) -> Value {
    let function = json!({"name": tool.name.as_ref(), "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

/// Each result of a tool is a message of its own.
fn messages_of(message: &ChatMessage) -> Vec<Value> {
    let content = &message.content;
    if message.role == ChatRole::Tool {
        let results = content.tool_responses().into_iter();
        return results.map(|it| json!({"role": "tool", "tool_name": it.fn_name, "content": it.content})).collect();
    }
    let images = content.binaries().into_iter().filter_map(|binary| match &binary.source {
        BinarySource::Base64(data) => Some(&**data),
        _ => None,
    });
    let calls = content.tool_calls().into_iter();
    let calls = calls.map(|call| json!({"function": {"name": call.fn_name, "arguments": call.fn_arguments}}));
    vec![json!({
        "role": if message.role == ChatRole::Assistant { "assistant" } else { "user" },
        "content": content.texts().join("\n\n"),
        "thinking": content.reasoning_contents().concat(),
        "images": images.collect::<Vec<_>>(),
        "tool_calls": calls.collect::<Vec<_>>(),
    })]
}

#[derive(Default)]
struct Reply {
    thinking: String,
    text: String,
    calls: Vec<Part>,
}

impl Reply {
    fn take(&mut self, message: &Value, show: &mut impl FnMut(Part)) {
        if let Some(thinking) = message["thinking"].some_text() {
            self.thinking += thinking;
            show(Part::Thinking(thinking.to_owned()));
        }
        if let Some(text) = message["content"].some_text() {
            self.text += text;
            show(Part::Text(text.to_owned()));
        }
        self.calls.extend(message["tool_calls"].items().iter().map(|call| Part::Call {
            id: call["id"].text().to_owned(),
            name: call["function"]["name"].text().to_owned(),
            input: call["function"]["arguments"].clone(),
        }));
    }

    fn finish(self, last_line: &Value) -> Answer {
        let thinking = (!self.thinking.is_empty()).then_some(Part::Thinking(self.thinking));
        let text = (!self.text.is_empty()).then_some(Part::Text(self.text));
        let cache_read = last_line["prompt_eval_cached_count"].count();
        let input = (last_line["prompt_eval_count"].count() - cache_read).max(0);
        Answer {
            parts: thinking.into_iter().chain(text).chain(self.calls).collect(),
            usage: Usage { input, output: last_line["eval_count"].count(), cache_read, cache_write: 0 },
            stop_reason: if last_line["done_reason"] == "length" { "max_tokens" } else { "end_turn" },
        }
    }
}

#[test]
fn the_window_is_the_persons_or_the_models_own_and_fits_the_model() {
    let window = |longest: u64, parameters: &str, chosen| {
        let about = json!({"general.architecture": "llama", "llama.context_length": longest});
        OllamaModel::described_by(&json!({"model_info": about, "parameters": parameters}), chosen).unwrap().window
    };
    assert_eq!(window(131_072, "stop  \"<|eot|>\"", None), USUAL_WINDOW);
    assert_eq!(window(8192, "", None), 8192);
    assert_eq!(window(131_072, "top_k  20\nnum_ctx    65536", None), 65_536);
    assert_eq!(window(131_072, "num_ctx 65536", Some(500_000)), 131_072);
}
