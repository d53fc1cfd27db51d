//! One streamed request to a model, and what its failure means.

use std::{
    error::Error,
    fmt,
    time::{Duration, SystemTime},
};

use futures::StreamExt;
use genai::{
    ModelIden, ServiceTarget,
    adapter::AdapterKind,
    chat::{ChatOptions, ChatRequest, ChatStreamEvent, ContentPart, ReasoningEffort, StopReason, StreamEnd},
    resolver::AuthData,
};
use history::{builtin::Part, json::Loose, tools::error_message};
use model::{
    provider::{FaultCause, ProviderKind},
    text::one_line,
    usage::Usage,
};
use reqwest::{StatusCode, header::HeaderMap};

use crate::{
    endpoint::Endpoint,
    needs::{Need, without_thoughts},
};

/// A local model can read a long prompt for minutes before its first token.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(10 * 60);
pub const NO_TOOLS: [&str; 2] = ["does not support tools", "function calling is not enabled"];
const MAX_RETRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// A server that asks for a longer wait is not waited for.
const MAX_PAUSE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct CallError {
    pub cause: FaultCause,
    pub status: Option<u16>,
    pub detail: String,
    retry_after: Option<Duration>,
}

pub struct Answer {
    pub parts: Vec<Part>,
    pub usage: Usage,
    /// ACP's name for it.
    pub stop_reason: &'static str,
}

impl Endpoint {
    /// `show` gets each fragment of text or thought as it arrives. A refusal that says what to change is followed.
    pub async fn call(
        &self,
        model: &str,
        mut request: ChatRequest,
        options: ChatOptions,
        mut show: impl FnMut(Part),
    ) -> Result<Answer, CallError> {
        let mut followed = Vec::new();
        loop {
            if followed.contains(&Need::NoThoughtsSentBack) || self.needs(model, Need::NoThoughtsSentBack) {
                request = without_thoughts(request);
            }
            let answered = match self.ollama_model(model).await? {
                Some(ollama) => self.stream_from_ollama(model, ollama, &request, &options, &mut show).await,
                None => self.stream(model, request.clone(), options.clone(), &mut show).await,
            };
            let need = answered.as_ref().err().and_then(Need::shown_by);
            let Some(need) = need.filter(|need| !followed.contains(need) && !self.needs(model, *need)) else {
                return answered.map_err(|error| error.without(self.key()));
            };
            followed.push(need);
            // What Anthropic refuses is one conversation's thoughts, and it wants later ones again.
            if self.provider.kind == ProviderKind::Openai {
                self.remember(model, need);
            }
        }
    }

    async fn stream(
        &self,
        model: &str,
        mut request: ChatRequest,
        mut options: ChatOptions,
        mut show: impl FnMut(Part),
    ) -> Result<Answer, CallError> {
        let adapter = match self.provider.kind {
            ProviderKind::Openai if self.needs(model, Need::ResponsesApi) => AdapterKind::OpenAIResp,
            ProviderKind::Openai => AdapterKind::OpenAI,
            ProviderKind::Anthropic => AdapterKind::Anthropic,
            ProviderKind::Gemini => AdapterKind::Gemini,
        };
        if adapter == AdapterKind::OpenAIResp {
            // Otherwise this API makes every optional argument a required one.
            request.tools.iter_mut().flatten().for_each(|tool| tool.strict = Some(false));
            // Without a key, genai turns the provider's own caching off for the newer models.
            options = options.with_prompt_cache_key("multiagent");
        }
        let target = ServiceTarget {
            endpoint: genai::resolver::Endpoint::from_owned(self.provider.base_url.clone()),
            auth: AuthData::Key(self.key().to_owned()),
            model: ModelIden::new(adapter, model),
        };
        let options = options
            .with_capture_usage(true)
            .with_capture_content(true)
            .with_capture_tool_calls(true)
            .with_capture_reasoning_content(self.may_think(model))
            .with_stream_header_timeout(SILENCE_LIMIT)
            .with_stream_read_timeout(SILENCE_LIMIT);
        let client = genai::Client::builder().with_reqwest(self.http.clone()).build()?;
        let (mut stream, mut has_begun) =
            (client.exec_chat_stream(target, request, Some(&options)).await?.stream, false);
        while let Some(event) = stream.next().await {
            let event = event.map_err(|error| match error {
                // genai reports a response that failed in this way.
                genai::Error::StreamParse { serde_error, .. } if adapter == AdapterKind::OpenAIResp => {
                    CallError::new(FaultCause::Server, &serde_error.to_string())
                }
                other => other.into(),
            });
            match event? {
                ChatStreamEvent::Chunk(chunk) => show(Part::Text(chunk.content)),
                ChatStreamEvent::ReasoningChunk(chunk) => show(Part::Thinking(chunk.content)),
                ChatStreamEvent::End(end) if end.captured_stop_reason.is_some() || adapter == AdapterKind::OpenAI => {
                    return Ok(answer(end));
                }
                ChatStreamEvent::Start | ChatStreamEvent::End(_) => continue,
                _ => {}
            }
            has_begun = true;
        }
        Err(match has_begun {
            true => CallError::new(FaultCause::Server, "the answer was cut off"),
            false => CallError::new(FaultCause::NotAnApi, "the answer is not a stream of this API"),
        })
    }

    /// Gemini and OpenAI refuse to be asked for the thoughts of a model that has none.
    fn may_think(&self, model: &str) -> bool {
        let is_plain = ["gemma", "gemini-1", "gemini-2.0"].iter().any(|family| model.starts_with(family));
        (self.provider.kind != ProviderKind::Gemini || !is_plain) && !self.needs(model, Need::NoReasoningAsked)
    }
}

pub fn with_effort(effort: &str) -> ChatOptions {
    ChatOptions { reasoning_effort: ReasoningEffort::from_keyword(effort), ..ChatOptions::default() }
}

fn answer(end: StreamEnd) -> Answer {
    let part = |part| match part {
        ContentPart::Text(text) => Some(Part::Text(text)),
        ContentPart::ReasoningContent(text) => Some(Part::Thinking(text)),
        ContentPart::ThoughtSignature(signature) => Some(Part::Signature(signature)),
        ContentPart::Custom(custom) => Some(Part::Opaque(custom.data)),
        ContentPart::ToolCall(call) => {
            Some(Part::Call { id: call.call_id, name: call.fn_name, input: call.fn_arguments })
        }
        _ => None,
    };
    let mut parts: Vec<_> = end.captured_content.into_iter().flatten().filter_map(part).collect();
    if let Some(thought) =
        end.captured_reasoning_content.filter(|_| !parts.iter().any(|it| matches!(it, Part::Thinking(_))))
    {
        parts.insert(0, Part::Thinking(thought));
    }
    let counts = end.captured_usage.unwrap_or_default();
    let (cache, count) =
        (counts.prompt_tokens_details.unwrap_or_default(), |it: Option<i32>| i64::from(it.unwrap_or(0)));
    let (cache_read, cache_write) = (count(cache.cached_tokens), count(cache.cache_creation_tokens));
    let input = (count(counts.prompt_tokens) - cache_read - cache_write).max(0);
    let stop_reason = match end.captured_stop_reason {
        Some(StopReason::MaxTokens(_)) => "max_tokens",
        Some(StopReason::ContentFilter(_)) => "refusal",
        _ => "end_turn",
    };
    Answer {
        parts,
        usage: Usage { input, output: count(counts.completion_tokens), cache_read, cache_write },
        stop_reason,
    }
}

impl CallError {
    pub fn new(cause: FaultCause, detail: &str) -> Self {
        Self { cause, status: None, detail: one_line(detail, 1000), retry_after: None }
    }

    pub fn http(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let is_page = body.trim_start().starts_with('<');
        let message = match (header("location"), is_page) {
            (Some(location), _) => format!("it leads on to {location}"),
            (None, true) => status.canonical_reason().unwrap_or_default().to_owned(),
            (None, false) => error_message(body),
        };
        let names = |words: &str| message.to_lowercase().contains(words);
        let cause = match status.as_u16() {
            401 | 403 => FaultCause::Key,
            // Gemini's answer to a wrong key.
            400 if names("api key") => FaultCause::Key,
            400 | 404 if names("model") && (status == 404 || names("not found") || names("invalid model")) => {
                FaultCause::NoSuchModel
            }
            300..400 | 404 | 405 => FaultCause::NotAnApi,
            408 => FaultCause::Timeout,
            429 => FaultCause::RateLimit,
            500.. => FaultCause::Server,
            _ => FaultCause::Refused,
        };
        let seconds = |text: &str, unit: f64| Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok();
        let until =
            |text| Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
        // Gemini gives its wait in the body.
        let details = serde_json::from_str::<serde_json::Value>(body).unwrap_or_default()["error"]["details"].take();
        let retry_after = (header("retry-after-ms").and_then(|it| seconds(it, 0.001)))
            .or_else(|| header("retry-after").and_then(|it| seconds(it, 1.0).or_else(|| until(it))))
            .or_else(|| details.items().iter().find_map(|it| seconds(it["retryDelay"].text().strip_suffix('s')?, 1.0)));
        Self { status: Some(status.as_u16()), retry_after, ..Self::new(cause, &message) }
    }

    /// How long to wait before trying again, if that is worth it after this many retries.
    pub fn pause(&self, retries: u32) -> Option<Duration> {
        use FaultCause::{RateLimit, Server, Timeout, Unreachable};
        let may_pass = matches!(self.cause, RateLimit | Server | Timeout | Unreachable) && retries < MAX_RETRIES;
        may_pass
            .then(|| self.retry_after.unwrap_or(FIRST_PAUSE * 2_u32.pow(retries)))
            .filter(|pause| *pause <= MAX_PAUSE)
    }

    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let detail = self.detail.to_lowercase();
        self.cause == FaultCause::Refused && phrases.iter().any(|phrase| detail.contains(phrase))
    }

    /// Some servers repeat the key that they refuse.
    pub fn without(mut self, key: &str) -> Self {
        if key.len() >= 8 {
            self.detail = self.detail.replace(key, "…");
        }
        self
    }

    fn of_transport(error: &(dyn Error + 'static)) -> Self {
        let chain: Vec<_> =
            std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string).collect();
        let all = chain.join(" ").to_lowercase();
        let names = |words: &[&str]| words.iter().any(|word| all.contains(word));
        let cause = if names(&["dns error"]) {
            FaultCause::UnknownHost
        } else if names(&["certificate", "corrupt message", "handshake"]) {
            FaultCause::Tls
        } else if names(&["timed out", "timeout", "deadline"]) {
            FaultCause::Timeout
        } else {
            FaultCause::Unreachable
        };
        Self::new(cause, chain.last().map_or("", String::as_str))
    }
}

impl From<reqwest::Error> for CallError {
    fn from(error: reqwest::Error) -> Self {
        Self::of_transport(&error)
    }
}

impl From<genai::Error> for CallError {
    fn from(error: genai::Error) -> Self {
        match error {
            genai::Error::HttpError { status, headers, body, .. } => Self::http(status, &headers, &body),
            genai::Error::WebStream { error, .. } => match error.downcast::<genai::Error>() {
                Ok(inner) => Self::from(*inner),
                Err(other) => Self::of_transport(&*other),
            },
            // An error in the middle of a stream, such as "overloaded".
            genai::Error::ChatResponse { body, .. } => Self::new(FaultCause::Server, &error_message(&body.to_string())),
            genai::Error::StreamParse { .. } => Self::new(FaultCause::NotAnApi, &error.to_string()),
            other => Self::new(FaultCause::Refused, &other.to_string()),
        }
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.detail)?,
            None => write!(f, "{}", self.detail)?,
        }
        self.retry_after.map_or(Ok(()), |wait| write!(f, " (the server asks to wait {} s)", wait.as_secs_f64().ceil()))
    }
}

impl Error for CallError {}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(status: u16, retry_after: &str, body: &str) -> CallError {
        let headers = [(reqwest::header::RETRY_AFTER, retry_after.parse().unwrap())].into_iter().collect();
        CallError::http(status.try_into().unwrap(), &headers, body)
    }

    #[test]
    fn retries_are_bounded_and_wait_as_long_as_asked() {
        let pauses: Vec<_> = (0..).map_while(|retries| refused(503, "", "").pause(retries)).collect();
        assert_eq!(pauses, [500, 1000, 2000, 4000].map(Duration::from_millis));
        assert_eq!(refused(429, "7", "").pause(0), Some(Duration::from_secs(7)));
        assert_eq!(refused(429, "Sun, 06 Nov 1994 08:49:37 GMT", "").pause(0), Some(Duration::ZERO));
        let gemini = r#"{"error": {"details": [{}, {"retryDelay": "12s"}]}}"#;
        assert_eq!(refused(429, "", gemini).pause(0), Some(Duration::from_secs(12)));
        assert_eq!((refused(429, "3600", "").pause(0), refused(400, "1", "").pause(0)), (None, None));
    }
}
