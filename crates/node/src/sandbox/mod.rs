//! Keeps private chats private: their processes from the machine, and all other processes from our data.

mod borrowed;
mod doctor;
mod git;
mod mounts;
mod needs;
mod plans;
mod repository;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
pub use doctor::{can_nest, prove_sandbox};
use model::{
    error::{AppError, AppResult},
    handoff::Kit,
    ids::AgentId,
    link::Policy,
    usage::Price,
};
pub use mounts::{Mount, Sandbox};
pub use needs::needs;
pub use repository::Repository;

use crate::{
    Config, Env, Node,
    adapters::on_path,
    locked,
    private::{BORROWED, PRIVATE},
    resolved,
};

const FAILURE_STANDS_FOR: Duration = Duration::from_secs(10);
const NOT_INSTALLED: &str = "bubblewrap (bwrap) is not on PATH. Install it, as with `sudo apt install bubblewrap`";

pub struct Guard {
    /// The node's own folder.
    folder: PathBuf,
    /// The data folder comes first.
    hidden: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    env: Env,
    pub own_program: PathBuf,
    policy: Mutex<Policy>,
    bubblewrap: Mutex<Option<(Instant, Result<PathBuf, String>)>>,
}

impl Guard {
    pub fn new(config: &Config) -> Result<Self> {
        let folder = resolved(&config.folder);
        let policy = match fs::read(folder.join("policy.json")) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Policy::default(),
            saved => serde_json::from_slice(&saved?)?,
        };
        Ok(Self {
            hidden: config.hidden.iter().map(|path| resolved(path)).collect(),
            writable: config.writable.clone(),
            env: config.env.clone(),
            own_program: std::env::current_exe()?,
            policy: Mutex::new(policy),
            bubblewrap: Mutex::default(),
            folder,
        })
    }

    /// Whether every process must be sandboxed.
    pub fn is_on(&self) -> bool {
        let policy = locked(&self.policy);
        policy.has_secrets && (policy.is_exposed || self.has_any(PRIVATE))
    }

    /// Whether some process is kept from files that the node can read, and might lay a link to one for the node to follow.
    pub fn distrusts_links(&self) -> bool {
        self.is_on() || self.has_any(BORROWED)
    }

    fn has_any(&self, places: &str) -> bool {
        fs::read_dir(self.folder.join(places)).is_ok_and(|mut all| all.next().is_some())
    }

    pub fn workspace_name(&self) -> String {
        locked(&self.policy).workspace.clone()
    }

    pub fn published_kit(&self, agent: AgentId) -> Option<Kit> {
        locked(&self.policy).kits.iter().find(|(of, _)| *of == agent).map(|(_, kit)| kit.clone())
    }

    pub fn own_price(&self, model: &str) -> Option<Price> {
        locked(&self.policy).prices.iter().find(|price| price.model == model.to_lowercase()).cloned()
    }

    /// Why this machine has no sandbox.
    pub fn fault(&self) -> Option<String> {
        self.bubblewrap().err()
    }

    fn empty_sandbox(&self) -> AppResult<Sandbox> {
        Ok(Sandbox::new(self.bubblewrap().map_err(AppError::NoSandbox)?, self.own_program.clone(), self.hidden.clone()))
    }

    fn bubblewrap(&self) -> Result<PathBuf, String> {
        let mut known = locked(&self.bubblewrap);
        known.take_if(|(at, result)| result.is_err() && at.elapsed() > FAILURE_STANDS_FOR);
        known.get_or_insert_with(|| (Instant::now(), self.try_bubblewrap())).1.clone()
    }

    fn try_bubblewrap(&self) -> Result<PathBuf, String> {
        if !cfg!(target_os = "linux") {
            return Err("it needs Linux".into());
        }
        let program = on_path("bwrap", &self.env).ok_or(NOT_INSTALLED)?;
        let mut sandbox = Sandbox::new(program.clone(), self.own_program.clone(), Vec::new());
        sandbox.allow("/", Mount::Read);
        let mut trial = Command::new(&program);
        trial.args(&sandbox.arguments()[1..]).arg(&self.own_program).arg("--version").env_clear().stdin(Stdio::null());
        match trial.current_dir("/").output().map_err(|error| error.to_string())? {
            output if output.status.success() => Ok(program),
            output => Err(with_remedy(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    /// Worktrees and the built-in agents' own folders lie in the data folder, and are chats' folders all the same.
    fn is_workplace(&self, path: &Path) -> bool {
        let inside: Vec<_> =
            path.strip_prefix(&self.folder).into_iter().flatten().filter_map(|part| part.to_str()).collect();
        matches!(inside[..], ["worktrees" | "guests", _, ..] | ["agents", _, "files", ..])
    }

    /// Whether a path, with its links followed, is one that a chat must not be shown.
    pub fn is_secret(&self, path: &Path) -> bool {
        let path = resolved(path);
        let is_hidden = self.hidden.iter().any(|hidden| path.starts_with(hidden)) && !self.is_workplace(&path);
        is_hidden && (path.starts_with(self.folder.join(PRIVATE)) || self.distrusts_links())
    }

    /// A chat's folder was checked when it began. Another chat may have put a link to anywhere in its place since.
    pub fn check_unmoved(&self, folder: &Path) -> AppResult<()> {
        if folder.is_absolute() && resolved(folder) != folder && self.distrusts_links() {
            return Err(AppError::ForbiddenFolder(folder.display().to_string()));
        }
        Ok(())
    }

    /// For the node's own reading, which no sandbox bounds: a folder above our data is refused too.
    pub fn check_folder(&self, folder: &Path) -> AppResult<()> {
        let holds_secrets =
            self.distrusts_links() && self.hidden.iter().any(|hidden| hidden.starts_with(resolved(folder)));
        if holds_secrets || self.is_secret(folder) {
            return Err(AppError::ForbiddenFolder(folder.display().to_string()));
        }
        Ok(())
    }
}

/// Adds to bubblewrap's complaint what mends it.
fn with_remedy(complaint: &str) -> String {
    let remedy = if complaint.contains("uid map") {
        "AppArmor may forbid it user namespaces, as on Ubuntu 24.04. Give bwrap a profile that allows them"
    } else {
        "It needs user namespaces and a /proc of its own. Start a container with `--security-opt seccomp=unconfined \
         --security-opt apparmor=unconfined --security-opt systempaths=unconfined`; elsewhere, see that \
         `sysctl user.max_user_namespaces` is not 0"
    };
    format!("{}. {remedy}: see docs/sandbox.md", complaint.trim_end_matches('.'))
}

impl Node {
    /// Processes that began outside a sandbox end when one becomes due.
    pub(crate) async fn follow_policy(self: &Arc<Self>, policy: Policy) -> Result<()> {
        if *locked(&self.guard.policy) == policy {
            return Ok(());
        }
        let (was_on, mut file) = (self.guard.is_on(), tempfile::NamedTempFile::new_in(&self.folder)?);
        serde_json::to_writer(&mut file, &policy)?;
        file.as_file().sync_all()?;
        file.persist(self.folder.join("policy.json"))?;
        let old_prices = std::mem::replace(&mut *locked(&self.guard.policy), policy.clone()).prices;
        if old_prices != policy.prices {
            self.store.reprice(|call| self.cost_of(call)).await?;
        }
        if !was_on && self.guard.is_on() {
            self.end_unsandboxed().await?;
        }
        self.agents_changed();
        Ok(())
    }
}
