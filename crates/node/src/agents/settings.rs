//! Creating, editing and removing an agent, with the checks on what a person typed.

use std::{
    collections::BTreeMap,
    path::{Component, Path},
};

use anyhow::{Result, bail};
use model::{
    agent::{Agent, AgentPatch, AgentSettings, Belongings, Grants, McpServer, Runtime},
    error::{AppError, AppResult},
    ids::AgentId,
    mistake::Mistake,
    provider::{Provider, ProviderReport, ProviderTest},
    text::checked_name,
};

use super::Profile;
use crate::{Node, bots, tasks};

pub const MAX_SERVERS: usize = 100;

impl Node {
    pub(crate) async fn create_agent(&self, settings: AgentSettings) -> Result<Agent> {
        let mut settings = checked(settings)?;
        settings.folder = settings.folder.map(|folder| self.existing_folder(&folder)).transpose()?;
        self.describe(self.add_agent(AgentId(uuid::Uuid::now_v7()), settings, None).await?).await
    }

    pub(crate) async fn edit_agent(&self, id: AgentId, patch: AgentPatch) -> Result<Agent> {
        self.change_agent(id, |profile| {
            let old = profile.settings.clone();
            let provider = patch.provider.map(|new| with_saved_key(new, old.provider.as_ref())).transpose()?;
            let mut new = checked(AgentSettings {
                name: patch.name.unwrap_or(old.name),
                runtime: old.runtime,
                folder: patch.folder.or(old.folder),
                instructions: patch.instructions.or(old.instructions),
                model: patch.model.or(old.model),
                command: patch.command.or(old.command).filter(|command| !command.is_empty()),
                env: merged(old.env, patch.env),
                permissions: patch.permissions.unwrap_or(old.permissions),
                provider: provider.or(old.provider),
                mcp_servers: merged(old.mcp_servers, patch.mcp_servers),
                grants: patch.grants.unwrap_or(old.grants),
            })?;
            // A folder that has gone must not stand in the way of other changes.
            if new.folder != profile.settings.folder {
                new.folder = new.folder.map(|folder| self.existing_folder(&folder)).transpose()?;
            }
            let address = |settings: &AgentSettings| settings.provider.as_ref().map(|it| it.base_url.clone());
            if new.model != profile.settings.model || address(&new) != address(&profile.settings) {
                profile.state.last_chosen.model = None;
            }
            profile.settings = new;
            Ok(())
        })
        .await?;
        self.probes.forget(id);
        self.describe(self.agents.get(id)?).await
    }

    pub(super) async fn belongings_of(&self, profile: &Profile) -> Result<Belongings> {
        let skills = std::fs::read_dir(self.own_folder_of(profile.id).join("skills")).into_iter().flatten().flatten();
        Ok(Belongings {
            queued_prompts: self.queues.desk(profile.id).rows.all.len() as u64,
            tasks: self.store.records::<tasks::Kept>(Some(profile.id.0)).await?.len() as u64,
            bots: self.store.records::<bots::Kept>(Some(profile.id.0)).await?.len() as u64,
            skills: skills.filter(|entry| entry.path().is_dir()).count() as u64,
        })
    }

    /// Its secrets, rules, queue, tasks and bots go. Its skills and files stay on disk.
    pub(crate) async fn remove_agent(self: &std::sync::Arc<Self>, id: AgentId) -> Result<()> {
        for turn in self.store.open_turns(None).await? {
            if self.store.thread(turn.thread).await?.agent == id {
                bail!(AppError::Busy);
            }
        }
        self.drop_duties_of(id).await?;
        self.change_desk(id, |desk| {
            *desk = Default::default();
            Ok(())
        })
        .await?;
        self.change_agent(id, |profile| {
            profile.settings = AgentSettings::new(profile.settings.name.clone(), profile.settings.runtime);
            profile.state.removed = true;
            Ok(())
        })
        .await?;
        for rule in self.store.rules(id).await? {
            self.store.revoke_rule(id, rule.id).await?;
        }
        Ok(())
    }

    pub(crate) async fn test_provider(&self, test: ProviderTest) -> Result<ProviderReport> {
        let saved = test.agent_id.map(|id| self.agents.get(id)).transpose()?;
        let provider = with_saved_key(test.provider, saved.as_ref().and_then(|it| it.settings.provider.as_ref()))?;
        Ok(builtin::check(provider, test.model.as_deref().map(str::trim).filter(|model| !model.is_empty())).await)
    }
}

/// A saved key is never sent to another server.
fn with_saved_key(new: Provider, saved: Option<&Provider>) -> AppResult<Provider> {
    let new = builtin::checked_provider(new)?;
    let saved_key = saved.filter(|saved| builtin::same_server(saved, &new)).and_then(|saved| saved.api_key.clone());
    Ok(Provider { api_key: new.api_key.or(saved_key), ..new })
}

fn merged<T>(mut old: BTreeMap<String, T>, changes: BTreeMap<String, Option<T>>) -> BTreeMap<String, T> {
    for (name, value) in changes {
        match value {
            Some(value) => old.insert(name, value),
            None => old.remove(&name),
        };
    }
    old
}

fn checked(mut settings: AgentSettings) -> AppResult<AgentSettings> {
    settings.name = checked_name(&settings.name)?;
    for text in [&mut settings.folder, &mut settings.instructions, &mut settings.model] {
        *text = text.take().map(|text| text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty());
    }
    if settings.command.as_ref().map_or(settings.runtime == Runtime::Acp, Vec::is_empty) {
        return Err(AppError::BadCommand);
    }
    settings.provider = settings.provider.map(builtin::checked_provider).transpose()?;
    match (settings.runtime == Runtime::Builtin, &settings.provider) {
        (true, None) => return Err(AppError::NoModel),
        (true, _) if settings.model.is_none() => return Err(AppError::NoModel),
        (true, _) if settings.command.is_some() => {
            return Err(Mistake::BuiltinCommand.error());
        }
        (false, Some(_)) => return Err(Mistake::NeedlessProvider.error()),
        _ => {}
    }
    check_variables(&settings.env)?;
    check_grants(&settings.grants)?;
    if settings.mcp_servers.len() > MAX_SERVERS {
        return Err(Mistake::TooManyServers.error_with(MAX_SERVERS));
    }
    settings.mcp_servers.iter().try_for_each(|(name, server)| check_server(name, server))?;
    Ok(settings)
}

fn check_grants(grants: &Grants) -> AppResult<()> {
    let is_name = |name: &String| !name.is_empty() && !name.contains(|c: char| c == '=' || c.is_whitespace());
    if !grants.variables.iter().chain(&grants.providers).all(is_name) {
        // What was typed may be a value, and is not repeated.
        return Err(Mistake::BadGrantName.error());
    }
    let is_whole = |path: &Path| {
        (path.is_absolute() || path.starts_with("~")) && path.components().all(|part| part != Component::ParentDir)
    };
    match grants.paths.iter().find(|path| !is_whole(Path::new(path))) {
        Some(path) => Err(Mistake::BadGrantPath.error_with(path)),
        None => Ok(()),
    }
}

fn check_variables(env: &BTreeMap<String, String>) -> AppResult<()> {
    match env.iter().find(|(name, value)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')) {
        Some((name, _)) => Err(Mistake::UnsettableVariable.error_with(name)),
        None => Ok(()),
    }
}

pub fn check_server(name: &str, server: &McpServer) -> AppResult<()> {
    if !(1..=40).contains(&name.len())
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    {
        return Err(AppError::BadServerName);
    }
    match (&server.command, &server.url) {
        (Some(command), None) if !command.trim().is_empty() => check_variables(&server.env),
        // A variable in it is filled in when the server is used.
        (None, Some(url)) if url.contains("${") || url.contains("{env:") => Ok(()),
        (None, Some(url)) if reqwest::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) => {
            Ok(())
        }
        _ => Err(Mistake::BadServer.error_with(name)),
    }
}
