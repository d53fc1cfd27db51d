//! An agent's MCP servers: setting them up, testing one, and describing them to a runtime.

mod form;
mod paste;
mod secrets;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::Result;
use history::json::Loose;
use model::{
    agent::McpServer,
    choice::Choice,
    error::{AppError, AppResult},
    ids::AgentId,
    mcp::{McpForm, McpRequest, McpTest},
    mistake::Mistake,
    text::without_middle,
};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::{
    Env, Node,
    adapters::on_path,
    agents::{MAX_SERVERS, Profile, check_server},
    process,
    runtimes::quirks,
};

/// Claude Code keeps much else in its file.
const MAX_CONFIG_BYTES: u64 = 32 << 20;

type Servers = BTreeMap<String, McpServer>;

impl Node {
    pub(crate) async fn use_mcp(&self, agent: AgentId, request: McpRequest) -> Result<Vec<McpForm>> {
        self.agents.get(agent)?;
        self.change_agent(agent, |profile| edit(&mut profile.settings.mcp_servers, request)).await?;
        let profile = self.agents.get(agent)?;
        let own = profile.settings.mcp_servers.iter().map(|(name, server)| form::shown(name, server));
        Ok(own.chain(self.runtimes_own_servers(&profile)).collect())
    }

    fn runtimes_own_servers(&self, profile: &Profile) -> Vec<McpForm> {
        let (home, project) = (self.env_of(profile).get("HOME"), profile.settings.folder.clone());
        let bases = [self.state_folder_of(profile, None), self.config_folder_of(profile)].into_iter().flatten();
        let bases: Vec<_> = bases.chain([home, project.clone()].into_iter().flatten().map(PathBuf::from)).collect();
        let names = quirks(profile.settings.runtime).mcp_files();
        let mut files: Vec<_> =
            bases.iter().flat_map(|base| names.iter().map(|name| crate::resolved(&base.join(name)))).collect();
        files.sort();
        files.dedup();
        files.retain(|it| {
            it.metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_CONFIG_BYTES) && !self.guard.is_secret(it)
        });
        let read = |file: &PathBuf| {
            let found =
                paste::in_configuration(file, &std::fs::read_to_string(file).unwrap_or_default(), project.as_deref());
            let file = Some(file.display().to_string());
            found.into_iter().map(move |(name, server)| McpForm { file: file.clone(), ..form::shown(&name, &server) })
        };
        files.iter().flat_map(read).collect()
    }

    /// It runs as it would in a chat: in the agent's folder, with its variables and in its sandbox.
    pub(crate) async fn test_mcp(&self, agent: AgentId, name: &str) -> Result<McpTest> {
        let profile = self.agents.get(agent)?;
        let (server, env) = (profile.settings.mcp_servers.get(name).ok_or(AppError::NotFound)?, self.env_of(&profile));
        let result = match server.command {
            Some(_) => self.ask_program(&profile, &described(name, server, &env), env.clone()).await?,
            None => {
                builtin::list_tools(&described(name, server, &env), None).await.map_err(|error| format!("{error:#}"))
            }
        };
        Ok(match result {
            Ok(tools) => McpTest { tools, error: None },
            Err(words) => {
                let words = secrets::scrubbed(words, &expanded(server, &env), profile.settings.env.values());
                McpTest { tools: Vec::new(), error: Some(without_middle(words.trim(), 4 << 10)) }
            }
        })
    }

    async fn ask_program(
        &self,
        profile: &Profile,
        server: &Value,
        mut env: Env,
    ) -> Result<Result<Vec<Choice>, String>> {
        let command: Vec<_> =
            [&server["command"]].into_iter().chain(server["args"].items()).map(|it| it.text().to_owned()).collect();
        server["env"].items().iter().for_each(|pair| env.set(pair["name"].text(), pair["value"].text()));
        let folder = self.folder_for(profile, None)?;
        let mut sandbox = self.guard.around(Some(Path::new(&folder)))?;
        sandbox.iter_mut().for_each(|sandbox| self.guard.reveal_command(sandbox, &command, &env));
        let (mut process, stdin, stdout) = process::launch(&command, Path::new(&folder), (&env, sandbox.as_ref()))?;
        let tools = builtin::list_tools(server, Some((stdout, stdin))).await;
        let last_words = process.end().await;
        Ok(tools.map_err(|error| format!("{last_words}\n{error}")))
    }
}

fn edit(servers: &mut Servers, request: McpRequest) -> AppResult<()> {
    let added = match request {
        McpRequest::List => Vec::new(),
        McpRequest::Paste(text) => paste::servers_in(&text)?,
        McpRequest::Save(replaced, typed) => {
            let old = replaced.map(|name| servers.remove(&name).ok_or(AppError::NotFound)).transpose()?;
            vec![(typed.name.trim().to_owned(), form::read(&typed, &old.unwrap_or_default())?)]
        }
        McpRequest::Disable(name, disabled) => {
            return servers.get_mut(&name).map(|it| it.disabled = disabled).ok_or(AppError::NotFound);
        }
        McpRequest::OpenToGuests(name, tools) => {
            return servers.get_mut(&name).map(|it| it.guest_tools = tools).ok_or(AppError::NotFound);
        }
        McpRequest::Remove(name) => return servers.remove(&name).map(drop).ok_or(AppError::NotFound),
    };
    for (name, server) in added {
        check_server(&name, &server)?;
        if servers.insert(name.clone(), server).is_some() {
            return Err(AppError::AlreadyThere(name));
        }
        if servers.len() > MAX_SERVERS {
            return Err(Mistake::TooManyServers.error_with(MAX_SERVERS));
        }
    }
    Ok(())
}

/// `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `{env:NAME}`, as the programs that people paste from write it.
pub fn expanded(server: &McpServer, env: &Env) -> McpServer {
    static VARIABLE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?:\$?\{env:|\$\{)(\w+)(?::-([^}]*))?\}").ok());
    let value = |found: &Captures| {
        let set = env.get(&found[1]).filter(|_| !found[1].starts_with("MULTIAGENT_"));
        set.or(found.get(2).map(|it| it.as_str().to_owned())).unwrap_or(found[0].to_owned())
    };
    let mut server = server.clone();
    let McpServer { command, args, env: variables, url, headers, .. } = &mut server;
    for text in command.iter_mut().chain(args).chain(variables.values_mut()).chain(url).chain(headers.values_mut()) {
        *text = VARIABLE.as_ref().map_or(text.clone(), |variable| variable.replace_all(text, &value).into_owned());
    }
    server
}

/// In ACP's words, which ask for a command's whole path.
pub fn described(name: &str, server: &McpServer, env: &Env) -> Value {
    let pairs = |all: &BTreeMap<String, String>| -> Value {
        all.iter().map(|(name, value)| json!({"name": name, "value": value})).collect()
    };
    let server = expanded(server, env);
    match &server.command {
        Some(command) => {
            let command = on_path(command, env).map_or(command.clone(), |path| path.display().to_string());
            json!({"name": name, "command": command, "args": server.args, "env": pairs(&server.env)})
        }
        None => json!({"type": "http", "name": name, "url": server.url, "headers": pairs(&server.headers)}),
    }
}
