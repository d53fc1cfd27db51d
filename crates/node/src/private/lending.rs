//! Turns the launch that an agent's owner would get into a borrowed one: with a home folder of its own, and of the
//! owner's variables, settings, login and files only what it needs or has been granted.

use std::{
    collections::BTreeSet,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use history::json::Loose;
use model::{agent::Runtime, error::AppError};
use serde_json::{Value, json};

use super::{
    Place, WORKSPACE_ARGUMENT,
    home::Home,
    login::{Loan, open_session},
    settings::{Allowance, Format, Settings, key_variables_of, provider_of, with_files_filled_in},
    variables::{LentVariables, names_a_place},
};
use crate::{
    Env, Node,
    agents::Profile,
    resolved,
    runtimes::Launch,
    sandbox::{Mount, Repository, Sandbox, needs},
};

/// Settings of the owner's, and where the chat gets its copy of them.
struct Document {
    settings: Settings,
    format: Format,
    /// The owner's file, if they come from one.
    source: Option<PathBuf>,
    copy: Destination,
}

enum Destination {
    File(PathBuf),
    Variable(&'static str),
}

/// One borrowed launch in the making.
struct Lending<'a> {
    node: &'a Node,
    agent: &'a Profile,
    place: &'a Place,
    runtime: Runtime,
    /// The launch as the owner would get it.
    owners: Launch,
    home: Home,
    /// The chat's variables.
    env: Env,
}

impl Node {
    pub(crate) async fn lend(
        &self,
        launch: &mut Launch,
        agent: &Profile,
        place: &Place,
        skills: &[builtin::Skill],
    ) -> Result<()> {
        let runtime = launch.runtime;
        let folders = self.prepare_place(place, runtime, launch.is_private)?;
        let home = Home(place.home(runtime));
        let mut lending =
            Lending { node: self, agent, place, runtime, owners: launch.clone(), home, env: place.env(runtime) };
        let mut documents = lending.documents()?;
        let models = lending.models(&documents).await?;
        let mut allowance = lending.allowance(&documents, &models);
        documents.iter_mut().for_each(|document| allowance.trim(&mut document.settings, document.format));
        lending.lend_variables(&allowance.variables, &documents);
        match lending.sandbox() {
            Ok(mut sandbox) => {
                if !launch.is_private {
                    self.guard.note_members_folder(Path::new(&launch.folder))?;
                }
                folders.into_iter().for_each(|folder| sandbox.allow(folder, Mount::Write));
                lending.lend_settings(&mut sandbox, &documents)?;
                lending.lend_files(&mut sandbox)?;
                lending.lend_login(&mut sandbox, allowance.providers, models).await?;
                self.reveal_tools(&mut sandbox, launch, agent, skills);
                launch.sandbox = Some(sandbox);
            }
            // It has no shell.
            Err(AppError::NoSandbox(_)) if runtime == Runtime::Builtin => launch.drop_command_servers(),
            Err(error) => return Err(error.into()),
        }
        launch.env = lending.env;
        if launch.is_private {
            let arguments = [WORKSPACE_ARGUMENT, &self.guard.workspace_name(), &agent.settings.name];
            let command = self.guard.own_program.display().to_string();
            launch.mcp_servers.push(json!({"name": "multiagent", "command": command, "args": arguments, "env": []}));
        }
        Ok(())
    }
}

impl Lending<'_> {
    /// The owner's folder of settings, and the chat's.
    fn settings_folders(&self) -> Option<(PathBuf, PathBuf)> {
        let own = match needs(self.runtime).config_folder {
            Some(name) => self.home.0.join(".config").join(name),
            None => self.place.state_folder(self.runtime)?,
        };
        let state = self.node.state_folder_of(self.agent, None);
        Some((self.node.settings_folder_of(self.agent, state.as_deref())?, own))
    }

    fn read(&self, file: &Path) -> Option<Vec<u8>> {
        (file.is_file() && !self.node.guard.is_secret(file)).then(|| fs::read(file).ok())?
    }

    /// From the weakest to the strongest. One that cannot be parsed fails the turn, since it may hold a refusal.
    fn documents(&mut self) -> Result<Vec<Document>> {
        let names = needs(self.runtime).settings_files;
        let files_in = |real: &Path, own: &Path| -> Vec<_> {
            names.iter().map(|name| (real.join(name), own.join(name))).collect()
        };
        let mut files = self.settings_folders().map(|(real, own)| files_in(&real, &own)).unwrap_or_default();
        if self.runtime == Runtime::Opencode {
            if let Some(real) = self.owners.env.get("OPENCODE_CONFIG") {
                let own = self.home.0.join(".config/opencode-named.json");
                self.env.set("OPENCODE_CONFIG", own.display().to_string());
                files.push((real.into(), own));
            }
            if let Some(real) = self.owners.env.get("OPENCODE_CONFIG_DIR") {
                let own = self.home.0.join(".config/opencode-named");
                self.env.set("OPENCODE_CONFIG_DIR", own.display().to_string());
                files.extend(files_in(Path::new(&real), &own));
            }
        }
        let mut documents = Vec::new();
        for (source, copy) in files {
            let format = Format::of(&copy);
            let text = String::from_utf8_lossy(&self.read(&source).unwrap_or_default()).into_owned();
            let settings = format.parse(&text).map_err(|error| anyhow!("{}: {error}", source.display()))?;
            documents.push(Document { settings, format, source: Some(source), copy: Destination::File(copy) });
        }
        let variable = match self.runtime {
            Runtime::Codex => Some("CODEX_CONFIG"),
            Runtime::Opencode => Some("OPENCODE_CONFIG_CONTENT"),
            Runtime::Claude | Runtime::Gemini | Runtime::Acp | Runtime::Builtin => None,
        };
        if let Some(name) = variable {
            let text = self.owners.env.get(name).unwrap_or_default();
            let settings = Format::Json.parse(&text).map_err(|error| anyhow!("{name}: {error}"))?;
            documents.push(Document {
                settings,
                format: Format::Json,
                source: None,
                copy: Destination::Variable(name),
            });
        }
        Ok(documents)
    }

    /// Of OpenCode: the models that new chats of the agent start with, now or at any earlier turn of this chat.
    async fn models(&self, documents: &[Document]) -> Result<Vec<String>> {
        if self.runtime != Runtime::Opencode {
            return Ok(Vec::new());
        }
        let configured = || documents.iter().rev().find_map(|it| it.settings.get("model")?.owned_text());
        let known = self.agent.settings.model.clone().or_else(configured).filter(|model| !model.starts_with('{'));
        let usual = match known.or(self.agent.state.catalogue.usual.model.clone()) {
            Some(model) => model,
            None => self.ask_for_usual_model().await?,
        };
        let record = self.place.0.join("models");
        let earlier = fs::read_to_string(&record).unwrap_or_default();
        let mut models: BTreeSet<_> = earlier.lines().map(str::to_owned).collect();
        models.extend([usual].into_iter().chain(self.agent.state.last_chosen.model.clone()));
        let models = Vec::from_iter(models);
        fs::write(record, models.join("\n"))?;
        Ok(models)
    }

    async fn ask_for_usual_model(&self) -> Result<String> {
        let session = open_session(self.owners_side()?).await.map_err(|failure| anyhow!(failure.detail))?;
        let model = session.options.catalogue().usual.model;
        session.discard().await;
        let remember = |profile: &mut Profile| {
            profile.state.catalogue.usual.model.clone_from(&model);
            Ok(())
        };
        self.node.change_agent(self.agent.id, remember).await?;
        model.context("the agent has no default model")
    }

    /// The runtime with the owner's own login and settings, in a folder that no member writes in.
    fn owners_side(&self) -> Result<Launch> {
        let mut launch = Launch { is_private: false, is_borrowed: false, ..self.owners.clone() };
        let folder = self.node.folder.join("guests/nobody");
        fs::create_dir_all(&folder)?;
        launch.folder = folder.display().to_string();
        launch.mcp_servers.clear();
        let state = self.node.state_folder_of(self.agent, None);
        self.node.confine(&mut launch, self.agent, state.as_deref(), &[])?;
        Ok(launch)
    }

    fn allowance(&self, documents: &[Document], models: &[String]) -> Allowance {
        let grants = &self.agent.settings.grants;
        let mut named: BTreeSet<_> = grants.variables.iter().cloned().collect();
        let mut providers: BTreeSet<_> = grants.providers.iter().cloned().collect();
        match self.runtime {
            Runtime::Opencode => {
                providers.extend(models.iter().filter_map(|model| provider_of(model)).map(str::to_owned));
                named.extend(providers.iter().flat_map(|provider| key_variables_of(provider)));
            }
            Runtime::Codex => {
                providers.extend(self.owners.env.get("MODEL_PROVIDER"));
                for settings in documents.iter().map(|document| Value::Object(document.settings.clone())) {
                    let profile = &settings["profiles"][settings["profile"].text()];
                    providers.extend([&settings, profile].iter().filter_map(|it| it["model_provider"].owned_text()));
                }
            }
            Runtime::Claude | Runtime::Gemini | Runtime::Acp | Runtime::Builtin => {}
        }
        let folder = PathBuf::from(&self.owners.folder);
        let folders = Repository::around(&folder).map(|it| it.store).into_iter().chain([folder]).collect();
        Allowance { variables: LentVariables { runtime: self.runtime, named }, providers, folders }
    }

    fn lend_variables(&mut self, lent: &LentVariables, documents: &[Document]) {
        if self.runtime == Runtime::Claude {
            // They come with a subscription's login.
            self.env.set("ENABLE_CLAUDEAI_MCP_SERVERS", "false");
            self.claudes_saved_key().inspect(|key| self.env.set("ANTHROPIC_API_KEY", key));
        }
        let is_agents = |name: &str| self.agent.settings.env.contains_key(name) && !names_a_place(name);
        let passed = self.owners.env.0.iter().filter(|(name, _)| lent.contains(name) || is_agents(name));
        self.env.0.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
        for document in documents {
            if let Destination::Variable(name) = document.copy {
                self.env.set(name, self.printed(document));
            }
        }
    }

    /// Signing in with a Console account leaves a key in a file that also has the owner's MCP servers and projects.
    fn claudes_saved_key(&self) -> Option<String> {
        let json = |file: PathBuf| serde_json::from_slice::<Value>(&self.read(&file)?).ok();
        let login = json(self.node.state_folder_of(self.agent, None)?.join(".credentials.json"));
        let folder = self.owners.env.get("CLAUDE_CONFIG_DIR").or(self.owners.env.get("HOME"))?;
        let has_subscription = login.is_some_and(|login| login["claudeAiOauth"].is_object());
        (!has_subscription && !self.has_key()).then(|| json(Path::new(&folder).join(".claude.json")))??["primaryApiKey"]
            .owned_text()
    }

    fn has_key(&self) -> bool {
        needs(self.runtime).keys.iter().any(|name| self.owners.env.get(name).is_some())
    }

    fn printed(&self, document: &Document) -> String {
        let text = document.format.print(&document.settings);
        if self.runtime != Runtime::Opencode {
            return text;
        }
        with_files_filled_in(&text, |named| {
            let file = self.node.with_home(named);
            let file = if file.is_absolute() { file } else { document.source.as_ref()?.parent()?.join(file) };
            String::from_utf8(self.read(&file)?).ok()
        })
    }

    fn sandbox(&mut self) -> Result<Sandbox, AppError> {
        let guard = &self.node.guard;
        let agents_folder = self.agent.settings.folder.as_deref().map(Path::new);
        let folder = Path::new(&self.owners.folder);
        let mut sandbox = if self.owners.is_private {
            guard.private(&self.env, agents_folder)?
        } else {
            let histories: Vec<_> = self.node.roots().into_iter().map(|root| root.folder).collect();
            guard.for_member(&mut self.env, folder, &histories)?
        };
        sandbox.shared_projects = agents_folder.into_iter().chain([folder]).map(Path::to_owned).collect();
        Ok(sandbox)
    }

    /// The copies cannot be changed from inside, so the owner's refusals hold.
    fn lend_settings(&self, sandbox: &mut Sandbox, documents: &[Document]) -> Result<()> {
        let mut hasher = DefaultHasher::new();
        for document in documents {
            let Destination::File(copy) = &document.copy else { continue };
            if document.settings.is_empty() {
                self.home.remove(copy);
                continue;
            }
            let text = self.printed(document);
            text.hash(&mut hasher);
            self.home.write(copy, text.as_bytes())?;
            sandbox.allow(copy, Mount::Read);
        }
        sandbox.settings_hash = hasher.finish();
        let Some((real, own)) = self.settings_folders() else { return Ok(()) };
        for name in needs(self.runtime).rule_folders.iter().filter(|name| real.join(name).is_dir()) {
            self.home.create_folder(&own.join(name))?;
            sandbox.grant(&real.join(name), &own.join(name));
        }
        Ok(())
    }

    fn lend_files(&self, sandbox: &mut Sandbox) -> Result<()> {
        if let Some((real, own)) = self.settings_folders() {
            for name in needs(self.runtime).plain_files {
                match self.read(&real.join(name)).filter(|_| !real.join(name).is_symlink()) {
                    Some(content) => self.home.write(&own.join(name), &content)?,
                    None => self.home.remove(&own.join(name)),
                }
            }
        }
        let owners_home = self.node.with_home("~");
        let granted: Vec<_> = self.agent.settings.grants.paths.iter().map(|path| self.node.with_home(path)).collect();
        let mut own_files = vec![(".gitconfig", git_identity(&owners_home))];
        // A login shell, such as Codex's, takes its `PATH` from these.
        let path = shlex::try_quote(&self.env.get("PATH").unwrap_or_default())?.into_owned();
        own_files.extend([".profile", ".zprofile"].map(|name| (name, format!("export PATH={path}:\"$PATH\"\n"))));
        for (name, content) in own_files.into_iter().filter(|(name, _)| !granted.contains(&owners_home.join(name))) {
            self.home.write(&self.home.0.join(name), content.as_bytes())?;
        }
        for path in &granted {
            sandbox.grant(path, &resolved(path));
            // Programs look for it in the home folder, which is the chat's own.
            if let Some(inside) = path.strip_prefix(&owners_home).ok().filter(|it| !it.as_os_str().is_empty()) {
                let own = self.home.0.join(inside);
                self.home.create_folder(own.parent().unwrap_or(&own))?;
                sandbox.grant(path, &own);
            }
        }
        Ok(())
    }

    async fn lend_login(&self, sandbox: &mut Sandbox, providers: BTreeSet<String>, models: Vec<String>) -> Result<()> {
        let folders = self.node.state_folder_of(self.agent, None).zip(self.place.state_folder(self.runtime));
        let Some(((real, own), name)) = folders.zip(needs(self.runtime).login_file) else { return Ok(()) };
        let copy = own.join(name);
        // Claude Code takes a key before a login.
        if self.runtime == Runtime::Claude && self.has_key() {
            self.home.remove(&copy);
            return Ok(());
        }
        let owners_launch = self.owners_side()?;
        let loan = Loan {
            source: real.join(name),
            home: self.home.clone(),
            copy: copy.clone(),
            providers,
            models,
            owners_launch,
        };
        if loan.begin().await? {
            sandbox.allow(copy, Mount::Read);
            tokio::spawn(loan.keep_fresh(Arc::downgrade(&sandbox.in_use)));
        }
        Ok(())
    }
}

/// The name and address that commits are signed with. The rest of git's configuration can hold tokens.
fn git_identity(home: &Path) -> String {
    let read = |file: &str| fs::read_to_string(home.join(file)).unwrap_or_default();
    let text = [".config/git/config", ".gitconfig"].map(read).join("\n");
    let sections = text.split('[').filter_map(|section| section.strip_prefix("user]"));
    let is_identity = |line: &&str| line.split('=').next().is_some_and(|key| ["name", "email"].contains(&key.trim()));
    ["[user]"]
        .into_iter()
        .chain(sections.flat_map(str::lines).filter(is_identity))
        .map(|it| format!("{it}\n"))
        .collect()
}
