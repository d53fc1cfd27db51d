//! A provider's address, and its list of models.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use history::json::Loose;
use model::{
    choice::Choice,
    error::{AppError, AppResult},
    provider::{FaultCause, Provider, ProviderKind},
};
use serde_json::Value;
use url::{Host, Url};

use crate::{call::CallError, needs::Need, ollama::OllamaModel};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const MAX_LIST_PAGES: usize = 10;
/// In turn: OpenRouter, vLLM, Anthropic, Gemini, Groq, llama.cpp.
const WINDOW_FIELDS: [&str; 6] =
    ["/context_length", "/max_model_len", "/max_input_tokens", "/inputTokenLimit", "/context_window", "/meta/n_ctx"];

pub struct Endpoint {
    pub provider: Provider,
    pub http: reqwest::Client,
    learned: Mutex<Learned>,
}

/// What the server has shown of itself, by model.
#[derive(Default)]
struct Learned {
    needs: HashSet<(String, Need)>,
    /// `None` where the server proved not to be Ollama.
    ollama: HashMap<String, Option<OllamaModel>>,
}

pub struct ListedModel {
    pub choice: Choice,
    pub window: Option<u64>,
}

/// With the address as the API's base, however much of it was typed, and the key without the blanks around it.
pub fn checked_provider(provider: Provider) -> AppResult<Provider> {
    let api_key = provider.api_key.as_deref().map(|key| key.trim_matches(is_wrapping).to_owned());
    if api_key.as_ref().is_some_and(|key| !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        return Err(AppError::BadKey);
    }
    let base_url = base_url(provider.kind, provider.base_url.trim_matches(is_wrapping));
    let base_url = base_url.ok_or_else(|| AppError::BadAddress(provider.base_url.clone()))?.into();
    Ok(Provider { base_url, api_key, context_window: provider.context_window.filter(|size| *size > 0), ..provider })
}

fn is_wrapping(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}')
}

fn base_url(kind: ProviderKind, typed: &str) -> Option<Url> {
    let typed = if typed.is_empty() { kind.vendors_url() } else { typed };
    let mut url =
        Url::parse(&if typed.contains("://") { typed.to_owned() } else { format!("https://{typed}") }).ok()?;
    if !typed.contains("://") && is_nearby(&url) {
        url.set_scheme("http").ok()?;
    }
    // A password here would be shown with the address.
    if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    let path = url.path().trim_end_matches('/');
    let path =
        ["/chat/completions", "/messages", "/models"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path);
    let has_version = path.rsplit('/').next().is_some_and(|last| last.starts_with("v1"));
    let version = match kind {
        ProviderKind::Openai if path.is_empty() => "v1/",
        ProviderKind::Anthropic if !has_version => "v1/",
        ProviderKind::Gemini if !has_version => "v1beta/",
        _ => "",
    };
    url.set_path(&format!("{path}/{version}"));
    Some(url)
}

/// On this machine or its own network, where servers rarely have TLS and a proxy cannot reach.
fn is_nearby(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_private(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        _ => url.host_str() == Some("localhost"),
    }
}

/// Whether a key for the one may be sent to the other.
pub fn same_server(a: &Provider, b: &Provider) -> bool {
    Url::parse(&a.base_url).ok().zip(Url::parse(&b.base_url).ok()).is_some_and(|(a, b)| a.origin() == b.origin())
}

/// For requests to `url`. It follows no redirect, which could take a key to another host.
pub fn http_client(url: &str) -> reqwest::Result<reqwest::Client> {
    // It fails only if one is installed already.
    #[expect(deprecated, reason = "the database driver brings this provider, and the other is a long C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let url = Url::parse(url).ok();
    let mut client =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_LIMIT);
    if url.as_ref().is_some_and(is_nearby) {
        client = client.no_proxy();
    }
    // The system's certificates are slow to load, and a small container may have none.
    if url.is_some_and(|url| url.scheme() == "http") {
        client = client.tls_certs_only([]);
    }
    client.build()
}

impl Endpoint {
    pub fn new(provider: Provider) -> Result<Self, CallError> {
        Ok(Self { http: http_client(&provider.base_url)?, provider, learned: Mutex::default() })
    }

    pub fn key(&self) -> &str {
        self.provider.api_key.as_deref().unwrap_or_default()
    }

    /// Whether this is OpenAI itself, in any of its regions.
    pub fn is_openai(&self) -> bool {
        let host = Url::parse(&self.provider.base_url).ok().and_then(|url| url.domain().map(|host| format!(".{host}")));
        host.is_some_and(|host| host.ends_with(".api.openai.com"))
    }

    pub fn needs(&self, model: &str, need: Need) -> bool {
        (need == Need::ResponsesApi && self.is_openai()) || self.learned().needs.contains(&(model.to_owned(), need))
    }

    pub fn remember(&self, model: &str, need: Need) {
        self.learned().needs.insert((model.to_owned(), need));
    }

    /// Asks the server the first time.
    pub async fn ollama_model(&self, model: &str) -> Result<Option<OllamaModel>, CallError> {
        let known = self.learned().ollama.get(model).copied();
        if let Some(known) = known {
            return Ok(known);
        }
        let found = self.look_for_ollama(model).await?;
        self.learned().ollama.insert(model.to_owned(), found);
        Ok(found)
    }

    /// Known once `ollama_model` has been asked.
    pub fn ollama_window(&self, model: &str) -> Option<u64> {
        self.learned().ollama.get(model)?.map(|model| model.window)
    }

    fn learned(&self) -> MutexGuard<'_, Learned> {
        self.learned.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub async fn models(&self, limit: Duration) -> Result<Vec<ListedModel>, CallError> {
        let (mut models, mut after) = (Vec::new(), None);
        for _ in 0..MAX_LIST_PAGES {
            let page = self.page_of_models(after.as_deref(), limit).await.map_err(|error| error.without(self.key()))?;
            let items = page["data"].as_array().or(page["models"].as_array()).or(page.as_array());
            let not_a_list = || CallError::new(FaultCause::NotAnApi, "the answer is not a list of models");
            models.extend(items.ok_or_else(not_a_list)?.iter().filter_map(listed));
            after = page["nextPageToken"]
                .owned_text()
                .or(page["last_id"].owned_text().filter(|_| page["has_more"].is_true()));
            if after.is_none() || self.provider.kind == ProviderKind::Openai {
                break;
            }
        }
        Ok(models)
    }

    async fn page_of_models(&self, after: Option<&str>, limit: Duration) -> Result<Value, CallError> {
        let (base, query) = self.provider.base_url.split_once('?').unwrap_or((&self.provider.base_url, ""));
        let request = self.http.get(format!("{base}models?{query}").trim_end_matches('?')).timeout(limit);
        let request = match self.provider.kind {
            ProviderKind::Openai if self.key().is_empty() => request,
            ProviderKind::Openai => request.bearer_auth(self.key()),
            ProviderKind::Anthropic => request
                .header("x-api-key", self.key())
                .header("anthropic-version", "2023-06-01")
                .query(&[("limit", Some("1000")), ("after_id", after)]),
            ProviderKind::Gemini => {
                request.header("x-goog-api-key", self.key()).query(&[("pageSize", Some("1000")), ("pageToken", after)])
            }
        };
        let response = request.send().await?;
        let (status, headers, body) = (response.status(), response.headers().clone(), response.text().await?);
        if status.is_success() {
            Ok(serde_json::from_str(&body).unwrap_or_default())
        } else {
            Err(CallError::http(status, &headers, &body))
        }
    }
}

fn listed(item: &Value) -> Option<ListedModel> {
    let methods = item["supportedGenerationMethods"].as_array();
    let id =
        item.first_text(&["id", "name"]).filter(|_| methods.is_none_or(|it| it.contains(&"generateContent".into())))?;
    let id = if methods.is_some() { id.trim_start_matches("models/") } else { id };
    let name = item.first_text(&["display_name", "displayName"]).unwrap_or(id);
    Some(ListedModel {
        choice: Choice { id: id.to_owned(), name: name.to_owned(), description: String::new() },
        window: WINDOW_FIELDS.iter().find_map(|field| item.pointer(field)?.as_u64().filter(|size| *size > 0)),
    })
}

#[cfg(test)]
mod tests {
    use super::{ProviderKind::*, *};

    #[test]
    fn openai_itself_is_asked_through_the_responses_api() {
        for (base_url, is_it) in
            [("", true), ("https://eu.api.openai.com/v1", true), ("https://api.groq.com/openai/v1", false)]
        {
            let provider = checked_provider(Provider { base_url: base_url.into(), ..Provider::default() }).unwrap();
            let endpoint = Endpoint {
                provider,
                ..Endpoint::new(Provider { base_url: "http://localhost".into(), ..Provider::default() }).unwrap()
            };
            assert_eq!(endpoint.needs("gpt-5.6", Need::ResponsesApi), is_it, "{base_url}");
        }
    }

    #[test]
    fn an_address_is_taken_as_people_type_it() {
        for (kind, typed, base) in [
            (Openai, "localhost:11434", "http://localhost:11434/v1/"),
            (Openai, " \"HTTP://192.168.1.5:8080/v1/chat/completions\"\r\n", "http://192.168.1.5:8080/v1/"),
            (Openai, "openrouter.ai/api/v1/", "https://openrouter.ai/api/v1/"),
            (Openai, "", "https://api.openai.com/v1/"),
            (Anthropic, "https://gateway.example/anthropic", "https://gateway.example/anthropic/v1/"),
            (Anthropic, "https://api.anthropic.com/v1/messages", "https://api.anthropic.com/v1/"),
            (Gemini, "http://127.0.0.1:8900", "http://127.0.0.1:8900/v1beta/"),
        ] {
            let checked = checked_provider(Provider { kind, base_url: typed.into(), ..Provider::default() }).unwrap();
            assert_eq!(checked.base_url, base);
            assert_eq!(checked_provider(checked).unwrap().base_url, base);
        }
        for typed in ["ftp://host", "http://", "https://me:secret@host"] {
            assert!(checked_provider(Provider { base_url: typed.into(), ..Provider::default() }).is_err(), "{typed}");
        }
    }
}
