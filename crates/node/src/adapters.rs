//! Finds the program that runs an agent, says what is missing, and installs the pinned adapter on request.

use std::{
    collections::HashMap,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use model::agent::{AgentSettings, Readiness, Runtime};

use crate::{
    Env, Node, locked, process,
    runtimes::{Adapter, quirks},
    sandbox::{Guard, Mount},
};

const INSTALL_LIMIT: Duration = Duration::from_secs(15 * 60);
/// The variable that names each one's folder, its usual folder, where its versions are, and where their programs are.
const VERSION_MANAGERS: [(&str, &str, &str, &str); 6] = [
    ("NVM_DIR", ".nvm", "versions/node", "bin"),
    ("NVM_DIR", ".config/nvm", "versions/node", "bin"),
    ("FNM_DIR", ".local/share/fnm", "node-versions", "installation/bin"),
    ("VOLTA_HOME", ".volta", "tools/image/node", "bin"),
    ("ASDF_DATA_DIR", ".asdf", "installs/nodejs", "bin"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/node", "bin"),
];

pub struct Adapters {
    folder: PathBuf,
    /// `None` while an install runs; npm's complaint after one that failed.
    installs: Mutex<HashMap<Runtime, Option<String>>>,
    node_js_versions: Mutex<HashMap<PathBuf, u32>>,
}

impl Adapters {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, installs: Mutex::default(), node_js_versions: Mutex::default() }
    }

    /// The command that starts the agent, or why there is none.
    pub async fn command(&self, settings: &AgentSettings, env: &Env, guard: &Guard) -> Result<Vec<String>, Readiness> {
        if settings.runtime == Runtime::Builtin {
            let program = process::os::own_program().unwrap_or_default();
            return Ok(vec![program.display().to_string(), builtin::ARGUMENT.to_owned()]);
        }
        if let Some(reason) = guard.is_on().then(|| guard.fault()).flatten() {
            return Err(Readiness::NoSandbox { reason });
        }
        let adapter = match (&settings.command, quirks(settings.runtime).adapter()) {
            (None, Some(adapter)) => adapter,
            (command, _) => {
                let command = command.clone().unwrap_or_default();
                let program = command.first().cloned().unwrap_or_default();
                // A relative path is looked up in each chat's own folder.
                let found = on_path(&program, env).is_some() || (program.contains('/') && !program.starts_with('/'));
                return if found { Ok(command) } else { Err(Readiness::CommandMissing { program }) };
            }
        };
        let env = &self.with_node_js(settings.runtime, env.clone(), guard).await;
        let program = self.program(settings.runtime, adapter, env);
        if program.as_deref().is_none_or(is_node_script) && !self.has_node_js(adapter.node_js, env, guard).await {
            return Err(Readiness::NodeJsMissing { version: adapter.node_js, run: "nvm install --lts".to_owned() });
        }
        let package = adapter.packages[0].to_owned();
        match (program, locked(&self.installs).get(&settings.runtime)) {
            (Some(program), _) => {
                let arguments = adapter.command[1..].iter().map(|word| (*word).to_owned());
                Ok([program.display().to_string()].into_iter().chain(arguments).collect())
            }
            (None, Some(None)) => Err(Readiness::Installing { package }),
            (None, failure) => Err(Readiness::AdapterMissing { package, failure: failure.cloned().flatten() }),
        }
    }

    pub fn is_installed(&self, runtime: Runtime, env: &Env) -> bool {
        let found = |adapter: &Adapter| self.program(runtime, adapter, env).or_else(|| installed(adapter.cli, env));
        quirks(runtime).adapter().and_then(found).is_some()
    }

    fn program(&self, runtime: Runtime, adapter: &Adapter, env: &Env) -> Option<PathBuf> {
        let ours = self.folder.join(runtime.as_str()).join("node_modules/.bin").join(adapter.command[0]);
        if ours.is_file() { Some(ours) } else { installed(adapter.command[0], env) }
    }

    /// Puts a version manager's Node.js first on `PATH`, if the one that is there will not do.
    pub async fn with_node_js(&self, runtime: Runtime, mut env: Env, guard: &Guard) -> Env {
        let Some(wanted) = quirks(runtime).adapter().map(|adapter| adapter.node_js) else { return env };
        if let Some((_, folder)) = managed_node_js(&env).into_iter().find(|(version, _)| version[0] >= wanted)
            && !self.has_node_js(wanted, &env, guard).await
        {
            let rest = env.get("PATH").map(|path| format!(":{path}")).unwrap_or_default();
            env.set("PATH", format!("{}{rest}", folder.display()));
        }
        env
    }

    async fn has_node_js(&self, wanted: u32, env: &Env, guard: &Guard) -> bool {
        let Some(program) = on_path("node", env) else { return false };
        // Only a version that is good enough is remembered, so an upgrade is noticed.
        if locked(&self.node_js_versions).get(&program).is_some_and(|version| *version >= wanted) {
            return true;
        }
        let command = [program.display().to_string(), "--version".to_owned()];
        let Ok(mut sandbox) = guard.around(None) else { return false };
        sandbox.iter_mut().for_each(|sandbox| guard.reveal_command(sandbox, &command, env));
        let printed = process::run(&command, Path::new("/"), (env, sandbox.as_ref()), &[], Duration::from_secs(20))
            .await
            .unwrap_or_default();
        let printed = String::from_utf8_lossy(&printed);
        let version = printed.trim_start_matches('v').split('.').next().and_then(|it| it.parse().ok()).unwrap_or(0);
        locked(&self.node_js_versions).insert(program, version);
        version >= wanted
    }

    /// Installs beside the final place and then moves, so that a cut-off install is never taken for a whole one.
    async fn install(&self, runtime: Runtime, adapter: &Adapter, env: &Env, guard: &Guard) -> Result<(), String> {
        let (staging, target) =
            (self.folder.join(format!("{}.new", runtime.as_str())), self.folder.join(runtime.as_str()));
        let _ = std::fs::remove_dir_all(&staging);
        std::fs::create_dir_all(&staging).map_err(|error| error.to_string())?;
        let npm = ["npm", "install", "--no-audit", "--no-fund", "--save-exact", "--prefix", "."];
        let command: Vec<_> = npm.iter().chain(adapter.packages).map(|word| (*word).to_owned()).collect();
        let mut sandbox = guard.around(None).map_err(|error| error.to_string())?;
        sandbox.iter_mut().for_each(|sandbox| sandbox.allow(&staging, Mount::Write));
        process::run(&command, &staging, (env, sandbox.as_ref()), &[], INSTALL_LIMIT).await?;
        let _ = std::fs::remove_dir_all(&target);
        std::fs::rename(staging, target).map_err(|error| error.to_string())
    }
}

impl Node {
    /// Returns at once. The agent's readiness tells how it goes.
    pub(crate) fn start_install(self: &Arc<Self>, runtime: Runtime, env: Env) {
        let Some(adapter) = quirks(runtime).adapter() else { return };
        if locked(&self.adapters.installs).insert(runtime, None) == Some(None) {
            return;
        }
        let node = self.clone();
        tokio::spawn(async move {
            let env = node.adapters.with_node_js(runtime, env, &node.guard).await;
            let result = node.adapters.install(runtime, adapter, &env, &node.guard).await;
            match result {
                Ok(()) => locked(&node.adapters.installs).remove(&runtime),
                Err(failure) => locked(&node.adapters.installs).insert(runtime, Some(failure)),
            };
            node.agents.all().iter().for_each(|profile| node.probes.forget(profile.id));
            node.agents_changed();
        });
    }
}

pub fn on_path(program: &str, env: &Env) -> Option<PathBuf> {
    which::which_in(program, env.get("PATH"), "/").ok()
}

/// On `PATH`, or where `npm install --global` puts it under a version manager.
fn installed(program: &str, env: &Env) -> Option<PathBuf> {
    let managed = || managed_node_js(env).into_iter().map(|(_, folder)| folder.join(program)).find(|it| it.is_file());
    on_path(program, env).or_else(managed)
}

/// Each Node.js that a version manager has installed: its version and its folder of programs, the newest first.
/// Only an interactive shell has them on `PATH`.
fn managed_node_js(env: &Env) -> Vec<(Vec<u32>, PathBuf)> {
    let mut found = Vec::new();
    for (variable, usual, versions, programs) in VERSION_MANAGERS {
        let usual = env.get("HOME").map(|home| Path::new(&home).join(usual));
        let Some(manager) = env.get(variable).map(PathBuf::from).or(usual) else { continue };
        for entry in std::fs::read_dir(manager.join(versions)).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let version: Result<Vec<u32>, _> = name.trim_start_matches('v').split('.').map(str::parse).collect();
            let folder = entry.path().join(programs);
            found.extend(version.ok().filter(|_| folder.join("node").is_file()).map(|version| (version, folder)));
        }
    }
    found.sort_by(|a, b| b.cmp(a));
    found
}

fn is_node_script(program: &Path) -> bool {
    let mut head = Vec::new();
    let read = std::fs::File::open(program).and_then(|file| file.take(128).read_to_end(&mut head));
    let head = String::from_utf8_lossy(&head);
    read.is_ok() && head.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains(" node"))
}
