//! MCP servers as other programs' configurations have them, and as people copy a part of one.

use std::{collections::BTreeMap, path::Path};

use history::json::Loose;
use model::{
    agent::McpServer,
    error::{AppError, AppResult, MAX_PROMPT_BYTES},
    mistake::Mistake,
    text::one_line,
};
use serde_json::Value;

/// Claude Code, Gemini CLI and Cursor; VS Code; OpenCode; Codex; Zed.
const OUTER_KEYS: [&str; 5] = ["mcpservers", "servers", "mcp", "mcp_servers", "context_servers"];

pub fn servers_in(pasted: &str) -> AppResult<Vec<(String, McpServer)>> {
    if pasted.len() > MAX_PROMPT_BYTES {
        return Err(Mistake::LargeConfiguration.error());
    }
    // A fence's lines stay, empty, so that an error names the right line.
    let lines = pasted
        .trim_start_matches('\u{feff}')
        .lines()
        .map(|it| if it.trim_start().starts_with("```") { "" } else { it });
    let text = lines.collect::<Vec<_>>().join("\n");
    let text = text.trim_end().trim_end_matches(',');
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with(['/', '*']));
    let whole = match first {
        Some(line) if line.starts_with('{') => json(text)?,
        _ => json(text).or_else(|_| json(&format!("{{{text}\n}}")))?,
    };
    let named = named_in(&whole).into_iter().map(|(name, value)| {
        let name = plain_name(name);
        match unsupported_in(value) {
            Some(what) => Err(AppError::UnsupportedServer(name, what.into())),
            None => Ok((name, server(value))),
        }
    });
    Some(named.collect::<AppResult<Vec<_>>>()?).filter(|all| !all.is_empty()).ok_or(AppError::NoServers)
}

/// A file that cannot be read names none.
pub fn in_configuration(file: &Path, text: &str, project: Option<&str>) -> Vec<(String, McpServer)> {
    let whole = crate::runtimes::user_settings::parse(file, text);
    let scopes = [&whole, &whole["projects"][project.unwrap_or_default()]];
    let named = scopes.into_iter().flat_map(inner).flat_map(named_in);
    named.map(|(name, value)| (one_line(name, 100), server(value))).collect()
}

/// The parser's own message would repeat a part of the text, which may be a secret.
fn json(text: &str) -> AppResult<Value> {
    jsonc_parser::parse_to_serde_value(text, &Default::default())
        .map_err(|error| AppError::BadJson(error.line_display() as u32))
}

fn is_server(value: &Value) -> bool {
    !value["command"].is_null() || address_of(value).is_some()
}

fn address_of(value: &Value) -> Option<&str> {
    value.first_text(&["httpUrl", "url", "serverUrl"])
}

fn inner(value: &Value) -> impl Iterator<Item = &Value> {
    let fields = value.as_object().into_iter().flatten();
    fields
        .filter(|(key, value)| OUTER_KEYS.contains(&key.to_lowercase().as_str()) && !is_server(value))
        .map(|(_, value)| value)
}

/// What has the shape of a server but neither command nor address is kept, so that it is refused and not dropped.
fn named_in(value: &Value) -> Vec<(&str, &Value)> {
    let nested: Vec<_> = inner(value).flat_map(named_in).collect();
    let fields = value.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    let is_meant = |value: &Value| is_server(value) || value["args"].is_array() || value["type"].is_string();
    if nested.is_empty() { fields.filter(|(_, value)| is_meant(value)).collect() } else { nested }
}

fn unsupported_in(value: &Value) -> Option<&'static str> {
    let needs = [
        (value.first_text(&["type", "transport"]).is_some_and(|kind| kind.eq_ignore_ascii_case("sse")), "SSE"),
        (value["cwd"].is_string(), "cwd"),
        (value["envFile"].is_string(), "envFile"),
        (value.to_string().contains("${input:"), "${input:…}"),
    ];
    needs.into_iter().find_map(|(is_needed, what)| is_needed.then_some(what))
}

fn server(value: &Value) -> McpServer {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let map = |keys: [&str; 2]| -> BTreeMap<_, _> {
        let fields = keys.into_iter().flat_map(|key| value[key].as_object()).flatten();
        fields.filter(|(_, value)| !value.is_null()).map(|(name, value)| (name.clone(), text(value))).collect()
    };
    let mut words: Vec<_> = match value["command"].as_str() {
        // Cursor takes a whole command line here.
        Some(line) if value["args"].items().is_empty() && !Path::new(line).is_file() => {
            shlex::split(line).unwrap_or(vec![line.to_owned()])
        }
        Some(program) => vec![program.to_owned()],
        None => value["command"].items().iter().map(text).collect(),
    };
    words.extend(value["args"].items().iter().map(text));
    let mut words = words.into_iter();
    McpServer {
        command: words.next(),
        args: words.collect(),
        env: map(["env", "environment"]),
        url: address_of(value).map(|url| url.trim().to_owned()),
        headers: map(["headers", "http_headers"]),
        disabled: value["disabled"] == true || value["enabled"] == false,
        guest_tools: Vec::new(),
    }
}

fn plain_name(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("-");
    name[name.len().saturating_sub(40)..].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_configuration_is_read_however_it_was_copied() {
        let one = r#""My Files": {"command": "npx", "args": ["-y", "a b"], "env": {"PORT": 80}}"#;
        let wanted = McpServer {
            command: Some("npx".into()),
            args: vec!["-y".into(), "a b".into()],
            env: [("PORT".into(), "80".into())].into(),
            ..McpServer::default()
        };
        for pasted in [
            format!(r#"{{"mcpServers": {{{one}}}, "theme": {{"type": "dark"}}}}"#),
            format!("\u{feff}// mine\r\n{{\r\n\"servers\": {{ /* x */ {one}, }},\r\n}}\r\n"),
            format!("```json\n\"mcpServers\": {{{one}}},\n```"),
            format!("{{{one}}}"),
            format!("{one}, // last"),
            r#"{"mcp": {"My Files": {"type": "local", "command": ["npx", "-y", "a b"], "environment": {"PORT": "80"}}}}"#.into(),
            r#"{"mcp": {"servers": {"My Files": {"command": "npx -y 'a b'", "env": {"PORT": "80"}}}}}"#.into(),
        ] {
            assert_eq!(servers_in(&pasted), Ok(vec![("My-Files".into(), wanted.clone())]), "{pasted}");
        }
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        assert_eq!(servers_in("{\n\"a\": {\n\"command\" \"sk-secret\"}}"), Err(AppError::BadJson(3)));
        for nameless in ["", "{}", r#"{"command": "npx", "env": {"A": "b"}}"#] {
            assert_eq!(servers_in(nameless), Err(AppError::NoServers), "{nameless}");
        }
        let old = servers_in(r#"{"a": {"type": "SSE", "url": "https://a.test"}}"#);
        assert_eq!(old, Err(AppError::UnsupportedServer("a".into(), "SSE".into())));
    }

    #[test]
    fn fuzzing_pastes_and_forms() {
        let pastes = [
            r#"{"mcpServers": {"a": {"command": "npx", "args": ["-y", "x", "--key=abcdefgh"], "env": {"K": "${V}"}}}} // note"#,
            r#""b": {"type": "http", "url": "https://h/mcp?key=abcdefgh", "headers": {"Authorization": "Bearer t"}},"#,
            "[mcp_servers.c]\ncommand = 'run'\nargs = ['a b']\n",
        ];
        let mut with_servers = 0;
        testkit::fuzz::cases(|fuzz| {
            let pasted = fuzz.text(&pastes);
            let in_file =
                in_configuration(Path::new(fuzz.one_of(&["config.toml", "settings.json"])), &pasted, Some("/p"));
            for (name, server) in servers_in(&pasted).unwrap_or_default().into_iter().chain(in_file) {
                let mut form = crate::mcp::form::shown(&name, &server);
                with_servers += usize::from(crate::mcp::form::read(&form, &server).is_ok());
                [form.command, form.variables, form.headers] =
                    [&form.command, &form.variables, &form.headers].map(|it| fuzz.text(&[it]));
                let _ = crate::mcp::form::read(&form, &server);
                crate::mcp::secrets::scrubbed(pasted.clone(), &server, [].iter());
            }
        });
        assert!(with_servers > 0);
    }
}
