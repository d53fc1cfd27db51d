//! A server as the fields of a form, and back.

use std::collections::BTreeMap;

use model::{
    agent::McpServer,
    error::{AppError, AppResult},
    mcp::{MASK, McpForm},
    mistake::Mistake,
    text::variables_in,
};
use reqwest::{Url, header::HeaderName};

use super::secrets::{masked, masked_words, unmasked_words};

fn words_of(server: &McpServer) -> Vec<String> {
    server.command.iter().chain(&server.args).cloned().collect()
}

pub fn shown(name: &str, server: &McpServer) -> McpForm {
    let quoted =
        |word: String| match word.is_empty() || word.contains(|c: char| c.is_whitespace() || "'\"\\#".contains(c)) {
            true => shlex::try_quote(&word).map(String::from).unwrap_or_default(),
            false => word,
        };
    let lines = |all: &BTreeMap<String, String>, between: &str| {
        all.keys().map(|name| format!("{name}{between}{MASK}")).collect::<Vec<_>>().join("\n")
    };
    McpForm {
        name: name.to_owned(),
        command: masked_words(&words_of(server)).into_iter().map(quoted).collect::<Vec<_>>().join(" "),
        variables: lines(&server.env, "="),
        url: server.url.as_deref().map(|url| masked(url, "")).unwrap_or_default(),
        headers: lines(&server.headers, ": "),
        disabled: server.disabled,
        guest_tools: server.guest_tools.clone(),
        file: None,
    }
}

pub fn read(typed: &McpForm, saved: &McpServer) -> AppResult<McpServer> {
    let mut server =
        McpServer { disabled: saved.disabled, guest_tools: saved.guest_tools.clone(), ..McpServer::default() };
    if typed.url.trim().is_empty() {
        let words = shlex::split(&typed.command).ok_or(Mistake::OpenQuote.error())?;
        let mut words = unmasked_words(&words, &words_of(saved))?.into_iter();
        (server.command, server.args) = (words.next(), words.collect());
        server.env = with_saved(variables_in(&typed.variables)?, Some(&saved.env))?;
    } else {
        server.url = unmasked_words(&[typed.url.trim().to_owned()], saved.url.as_slice())?.pop();
        // A saved header is never sent to another server.
        let origin =
            |server: &McpServer| server.url.as_deref().and_then(|url| Url::parse(url).ok()).map(|url| url.origin());
        let is_same = origin(&server) == origin(saved);
        server.headers = with_saved(headers_in(&typed.headers)?, is_same.then_some(&saved.headers))?;
    }
    Ok(server)
}

fn with_saved(
    typed: Vec<(String, String)>,
    saved: Option<&BTreeMap<String, String>>,
) -> AppResult<BTreeMap<String, String>> {
    let restored = |(name, value): (String, String)| match saved.and_then(|saved| saved.get(&name)) {
        Some(secret) if value == MASK => Ok((name, secret.clone())),
        _ if value.contains(MASK) => Err(AppError::SecretAgain),
        _ => Ok((name, value)),
    };
    typed.into_iter().map(restored).collect()
}

fn headers_in(text: &str) -> AppResult<Vec<(String, String)>> {
    let header = |(line, number): (&str, u32)| {
        let pair = line.split_once(':').map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()));
        pair.filter(|(name, _)| name.parse::<HeaderName>().is_ok()).ok_or(AppError::BadHeader(number))
    };
    text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()).map(header).collect()
}
