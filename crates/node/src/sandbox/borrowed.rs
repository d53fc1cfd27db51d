//! The sandboxes that start from nothing: a private chat's, and that of a turn by someone other than the owner.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use model::{agent::Runtime, error::AppResult};

use super::{Guard, Mount, Sandbox, needs, repository::Repository};
use crate::{Env, process::os::is_root, resolved};

const SYSTEM: [&str; 10] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store", "/sys"];
/// Variables that name a file which a runtime needs in order to reach its model.
const NEEDED_FILES: [&str; 8] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
];
/// Folders in the home folder that programs on `PATH` lead into, each with the variable that moves it.
const TOOLCHAINS: [(&str, Option<&str>); 14] = [
    (".rustup", Some("RUSTUP_HOME")),
    (".pyenv", Some("PYENV_ROOT")),
    (".rbenv", Some("RBENV_ROOT")),
    (".nvm", Some("NVM_DIR")),
    (".volta", Some("VOLTA_HOME")),
    (".asdf", Some("ASDF_DATA_DIR")),
    (".local/share/mise", Some("MISE_DATA_DIR")),
    (".local/share/fnm", Some("FNM_DIR")),
    (".local/share/uv/python", None),
    (".local/share/uv/tools", None),
    (".local/share/pipx", None),
    (".local/lib", None),
    (".sdkman/candidates", None),
    (".bun/install/global", None),
];

impl Guard {
    /// The system and nothing else. `project` is the agent's, which may lie within the system's folders.
    pub fn private(&self, env: &Env, project: Option<&Path>) -> AppResult<Sandbox> {
        let mut sandbox = self.empty_sandbox()?;
        for folder in SYSTEM.map(Path::new).into_iter().filter(|folder| folder.exists()) {
            sandbox.allow(folder, fs::read_link(folder).map_or(Mount::Read, Mount::Link));
        }
        if is_root() {
            hide_roots_own(&mut sandbox, Path::new("/etc"));
        }
        for folder in self.home().into_iter().chain(project.map(resolved)) {
            sandbox.hide(&folder);
        }
        for file in NEEDED_FILES.iter().filter_map(|name| env.get(name)).chain(["/etc/resolv.conf".into()]) {
            sandbox.reveal(Path::new(&file));
        }
        Ok(sandbox)
    }

    /// As `for_project`, but the repository's configuration and hooks, which the owner's terminal would run, stay as they are.
    pub fn for_member(&self, env: &mut Env, project: &Path, histories: &[PathBuf]) -> AppResult<Sandbox> {
        let mut sandbox = self.for_project(env, project, histories)?;
        let stores = Repository::around(&resolved(project)).map(|it| it.store);
        for part in stores.iter().flat_map(|store| ["config", "hooks"].map(|name| store.join(name))) {
            if sandbox.shows(&part) && !part.is_symlink() {
                sandbox.add(part, Mount::Read);
            }
        }
        Ok(sandbox)
    }

    /// The system, the project and the toolchains, whose variables are added to `env`.
    /// `histories` are the owner's state folders, which stay hidden even within the project.
    pub(super) fn for_project(&self, env: &mut Env, project: &Path, histories: &[PathBuf]) -> AppResult<Sandbox> {
        let mut sandbox = self.private(env, None)?;
        let project = resolved(project);
        self.add_project(&mut sandbox, &project);
        let holds_home = |folder: &Path| self.home().is_some_and(|home| home.starts_with(folder));
        if let Some(repository) = Repository::around(&project).filter(|it| it.is_its_own && !holds_home(&it.top)) {
            // Else git would take the rest of the repository for deleted.
            sandbox.reveal(&repository.top);
            self.add_project(&mut sandbox, &repository.store);
        }
        let in_project = self.hidden_files_of_home().into_iter().filter(|path| resolved(path).starts_with(&project));
        for path in in_project.chain(histories.iter().cloned()) {
            if !project.starts_with(resolved(&path)) {
                sandbox.hide(&path);
            }
        }
        self.reveal_toolchains(&mut sandbox, env, &project);
        Ok(sandbox)
    }

    fn reveal_toolchains(&self, sandbox: &mut Sandbox, env: &mut Env, project: &Path) {
        let Some(home) = self.home() else { return };
        // A member could have made a path in the project a link to anywhere.
        let is_planted = |path: &Path| path.starts_with(project) && !resolved(path).starts_with(project);
        for (usual, variable) in TOOLCHAINS {
            let moved = variable.and_then(|variable| self.env.get(variable));
            let folder = moved.map_or_else(|| home.join(usual), PathBuf::from);
            if folder.is_dir() && !is_planted(&folder) {
                sandbox.grant(&folder, &resolved(&folder));
                variable.inspect(|variable| env.set(variable, resolved(&folder).display().to_string()));
            }
        }
        for folder in std::env::split_paths(&env.get("PATH").unwrap_or_default()) {
            let real = resolved(&folder);
            if !folder.is_absolute() || home.starts_with(&real) || is_planted(&folder) {
                continue;
            }
            sandbox.reveal(&real);
            self.libraries_beside(&real).filter(|it| !is_planted(it)).inspect(|libraries| sandbox.reveal(libraries));
            if real != folder && real.is_dir() && !sandbox.shows(&resolved(folder.parent().unwrap_or(&folder))) {
                sandbox.allow(folder, Mount::Link(real));
            }
        }
    }
}

/// A sandbox that root starts owns root's files, among them the passwords' hashes and the machine's SSH keys.
fn hide_roots_own(sandbox: &mut Sandbox, folder: &Path) {
    const READABLE_BY_ALL: u32 = 0o004;
    if Runtime::ALL.iter().any(|runtime| needs(*runtime).system_folder.map(Path::new) == Some(folder)) {
        return;
    }
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.metadata() {
            Ok(file) if file.mode() & READABLE_BY_ALL == 0 => sandbox.allow(entry.path(), Mount::Empty),
            Ok(file) if file.is_dir() => hide_roots_own(sandbox, &entry.path()),
            _ => {}
        }
    }
}
