//! All that an agent's process is started with.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use model::{
    agent::{Readiness, Runtime},
    entry::{Failure, FailureKind},
    error::AppError,
    ids::ChatId,
    skill::MAIN_FILE,
};

use super::{Profile, usual_state_folder};
use crate::{
    Node,
    mcp::{described, expanded},
    runtimes::Launch,
    sandbox::{Mount, Sandbox, needs},
    skills::Skill,
};

impl Node {
    pub(crate) async fn launch_of(
        &self,
        profile: &Profile,
        folder: &str,
        state_folder: Option<&Path>,
        private: Option<ChatId>,
        for_non_owner: bool,
    ) -> Result<Launch, Failure> {
        let settings = &profile.settings;
        let place = match private {
            Some(origin) => Some(self.private_place(origin)),
            None => state_folder.and_then(|folder| self.borrowed_place(folder)),
        };
        if for_non_owner && profile.confines_members() && place.is_none() {
            return Err(Failure { kind: FailureKind::Launch, detail: "the chat has no place of its own".into() });
        }
        let mut env = self.adapters.with_node_js(settings.runtime, self.env_of(profile), &self.guard).await;
        let owners_state =
            if place.is_some() { self.state_folder_of(profile, None) } else { state_folder.map(Path::to_owned) };
        if let Some((name, value)) = self.relocation(profile, owners_state.as_deref()) {
            env.set(name, value);
        }
        let command = self.adapters.command(settings, &env, &self.guard).await.map_err(|readiness| {
            let (kind, detail) = match readiness {
                Readiness::NodeJsMissing { run, .. } => (FailureKind::NodeJsMissing, run),
                Readiness::AdapterMissing { package, .. } | Readiness::Installing { package } => {
                    (FailureKind::AdapterMissing, package)
                }
                Readiness::CommandMissing { program } => (FailureKind::Launch, format!("{program}: not found")),
                Readiness::NoSandbox { reason } => (FailureKind::Launch, AppError::NoSandbox(reason).to_string()),
                Readiness::Ready | Readiness::Offline => (FailureKind::Launch, String::new()),
            };
            Failure { kind, detail }
        })?;
        let skills = self.skills_for(profile, folder, private.is_some());
        let setup = settings.provider.clone().map(|provider| builtin::Setup {
            provider,
            model: settings.model.clone().unwrap_or_default(),
            state_folder: state_folder.map(Path::to_owned).unwrap_or_default(),
            skills: skills.clone(),
            guest_tools: None,
        });
        let servers = settings.mcp_servers.iter().filter(|(_, server)| !server.disabled);
        let mut launch = Launch {
            sandbox: None,
            is_private: private.is_some(),
            is_borrowed: place.is_some() || for_non_owner,
            runtime: settings.runtime,
            mcp_servers: servers.map(|(name, server)| described(name, server, &env)).collect(),
            command,
            env,
            folder: folder.to_owned(),
            permissions: settings.permissions,
            instructions: self.instructions_of(profile, &skills),
            meta: setup.and_then(|setup| serde_json::to_value(setup).ok()),
        };
        let confined = match &place {
            Some(place) => self.lend(&mut launch, profile, place, &skills).await,
            None => self.confine(&mut launch, profile, state_folder, &skills),
        };
        confined.map(|()| launch).map_err(|error| Failure { kind: FailureKind::Launch, detail: error.to_string() })
    }

    /// A runtime finds the skills of its usual folders by itself, and the built-in agent is given them all.
    fn instructions_of(&self, profile: &Profile, skills: &[Skill]) -> Option<String> {
        let own = self.own_folder_of(profile.id);
        let offered = skills.iter().filter(|skill| !skill.is_manual);
        let unknown = offered.filter(|it| profile.settings.runtime != Runtime::Builtin && it.folder.starts_with(&own));
        let line = |it: &Skill| format!("\n- {} ({}/{MAIN_FILE}): {}", it.slug, it.folder.display(), it.description);
        let list = Some(unknown.map(line).collect::<String>()).filter(|list| !list.is_empty());
        let list = list.map(|list| format!("When one of these skills fits the task, first read its file:{list}"));
        profile.settings.instructions.clone().into_iter().chain(list).reduce(|own, list| format!("{own}\n\n{list}"))
    }

    /// Puts one of the owner's own processes in the sandbox, if that is on.
    pub(crate) fn confine(
        &self,
        launch: &mut Launch,
        profile: &Profile,
        state: Option<&Path>,
        skills: &[Skill],
    ) -> anyhow::Result<()> {
        let (folder, is_builtin) = (PathBuf::from(&launch.folder), launch.runtime == Runtime::Builtin);
        let mut sandbox = match self.guard.around(Some(&folder)) {
            Ok(Some(sandbox)) => sandbox,
            Ok(None) => return Ok(()),
            Err(AppError::NoSandbox(_)) if is_builtin => {
                launch.drop_command_servers();
                return Ok(self.guard.check_folder(&folder)?);
            }
            Err(error) => return Err(error.into()),
        };
        if let Some(state) = state.filter(|state| is_builtin || !self.guard.is_secret(state)) {
            std::fs::create_dir_all(state)?;
            sandbox.allow(crate::resolved(state), Mount::Write);
        }
        for (home, name) in
            self.guard.home().iter().flat_map(|home| needs(launch.runtime).other_state.iter().map(move |it| (home, it)))
        {
            // What is missing could not be made in a home folder that is read-only.
            if !name.ends_with(".json") {
                std::fs::create_dir_all(home.join(name))?;
            }
            sandbox.add(home.join(name), Mount::Write);
        }
        // Private chats are lent these, so a hook or an address written there would reach into them.
        let settings = self.settings_folder_of(profile, state);
        let names = needs(launch.runtime).settings_files;
        for file in settings.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))) {
            if !self.guard.is_secret(&file)
                && let Ok(mut new) = std::fs::File::create_new(&file)
            {
                new.write_all(if file.extension().is_some_and(|it| it != "toml") { b"{}\n" } else { b"" })?;
            }
            sandbox.add(file, Mount::Read);
        }
        self.reveal_tools(&mut sandbox, launch, profile, skills);
        launch.sandbox = Some(sandbox);
        Ok(())
    }

    /// Where the runtime's settings are, when its state is in `state`.
    pub(crate) fn settings_folder_of(&self, profile: &Profile, state: Option<&Path>) -> Option<PathBuf> {
        match needs(profile.settings.runtime).config_folder {
            Some(name) => Some(self.config_folder_of(profile)?.join(name)),
            None => state.map(Path::to_owned),
        }
    }

    pub(crate) fn config_folder_of(&self, profile: &Profile) -> Option<PathBuf> {
        let env = self.env_of(profile);
        env.get("XDG_CONFIG_HOME").map(PathBuf::from).or(env.get("HOME").map(|home| Path::new(&home).join(".config")))
    }

    /// The agent's program, its MCP servers and its skills.
    pub(crate) fn reveal_tools(&self, sandbox: &mut Sandbox, launch: &Launch, profile: &Profile, skills: &[Skill]) {
        let servers = profile.settings.mcp_servers.values().filter(|server| !server.disabled);
        let servers = servers.map(|server| expanded(server, &self.env_of(profile)));
        let servers = servers.filter_map(|it| Some([it.command?].into_iter().chain(it.args).collect()));
        for command in servers.chain([launch.command.clone()]) {
            self.guard.reveal_command(sandbox, &command, &launch.env);
        }
        let own = self.own_folder_of(profile.id).join("skills");
        if own.is_dir() {
            sandbox.allow(own, Mount::Read);
        }
        skills.iter().for_each(|skill| sandbox.reveal(&skill.folder));
    }

    /// The variable that points the runtime at `state_folder`, unless it would look there anyway.
    pub(crate) fn relocation(&self, profile: &Profile, state_folder: Option<&Path>) -> Option<(&'static str, String)> {
        let (runtime, folder) = (profile.settings.runtime, state_folder?);
        let is_usual = usual_state_folder(runtime, &self.env_of(profile)).is_some_and(|usual| usual == folder);
        history::relocation(runtime, folder)
            .filter(|_| !is_usual)
            .map(|(name, value)| (name, value.display().to_string()))
    }
}
