//! The sandbox of the owner's own processes, which sees all but our data, and what every sandbox needs to run a program.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use model::error::AppResult;

use super::{Guard, Mount, Sandbox, repository::Repository};
use crate::{Env, adapters::on_path, resolved};

/// In the home folder. None holds programs that are on `PATH`.
const CACHES: [&str; 13] = [
    ".cache",
    ".npm",
    ".cargo/registry",
    ".cargo/git",
    ".cargo/.package-cache",
    ".cargo/.package-cache-mutate",
    "go/pkg",
    ".m2/repository",
    ".gradle/caches",
    ".bun/install/cache",
    ".local/share/pnpm/store",
    ".yarn/berry",
    ".nuget/packages",
];

impl Guard {
    /// For a process that works in `project`. `None` while the hub has nothing to keep from it.
    pub fn around(&self, project: Option<&Path>) -> AppResult<Option<Sandbox>> {
        self.is_on().then(|| self.shared(project)).transpose()
    }

    pub(super) fn shared(&self, project: Option<&Path>) -> AppResult<Sandbox> {
        let (mut sandbox, home) = (self.empty_sandbox()?, self.home());
        sandbox.allow("/", Mount::Read);
        // Their sockets start programs outside: the session's bus, Docker, a database.
        sandbox.add("/run", Mount::Empty);
        // Root's files seem to be nobody's in here, and ssh refuses such a configuration.
        sandbox.add("/etc/ssh/ssh_config.d", Mount::Empty);
        let programs = self.env.get("PATH").unwrap_or_default();
        let needed = ["/etc/resolv.conf".into()].into_iter().chain(self.env.get("SSH_AUTH_SOCK").map(PathBuf::from));
        for path in needed.chain(std::env::split_paths(&programs)).chain(home.clone()) {
            sandbox.reveal(&path);
        }
        if self.folder.join("adapters").is_dir() {
            sandbox.allow(self.folder.join("adapters"), Mount::Read);
        }
        if let Some(project) = project.map(resolved) {
            // They start programs at the next login, outside any sandbox.
            if home.as_ref().is_some_and(|home| home.starts_with(&project)) {
                self.hidden_files_of_home().into_iter().for_each(|path| sandbox.add(path, Mount::Read));
            }
            if let Some(repository) = Repository::around(&project) {
                self.add_project(&mut sandbox, &repository.store);
            }
            self.add_project(&mut sandbox, &project);
        }
        // What is missing could not be made in a home folder that is read-only.
        home.iter().for_each(|home| _ = fs::create_dir(home.join(CACHES[0])));
        let caches = home.iter().flat_map(|home| CACHES.map(|cache| home.join(cache)));
        for folder in caches.chain(self.env.get("XDG_CACHE_HOME").map(PathBuf::from)).chain(self.writable.clone()) {
            sandbox.add(folder, Mount::Write);
        }
        Ok(sandbox)
    }

    /// Makes a folder writable.
    pub(super) fn add_project(&self, sandbox: &mut Sandbox, folder: &Path) {
        if !self.is_workplace(folder) {
            return sandbox.add(folder, Mount::Write);
        }
        sandbox.allow(folder, Mount::Write);
        // A worktree's `.git` is at its top, which may be above the chat's folder.
        let worktrees = self.folder.join("worktrees");
        if let Some(own) = folder.strip_prefix(&worktrees).ok().and_then(|rest| rest.iter().next()) {
            sandbox.allow(worktrees.join(own), Mount::Write);
        }
    }

    /// Those whose names begin with a dot.
    pub(super) fn hidden_files_of_home(&self) -> Vec<PathBuf> {
        let entries = self.home().into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".")).map(|it| it.path()).collect()
    }

    /// Lets a command run: its program as it is installed, and the files that it names, such as a script.
    pub fn reveal_command(&self, sandbox: &mut Sandbox, command: &[String], env: &Env) {
        let names = command.iter().take(1).map(String::as_str).chain(["node", "npx", "npm"]);
        let files = command.iter().skip(1).map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file());
        for path in names.filter_map(|name| on_path(name, env)).filter(|path| !path.starts_with("/proc")).chain(files) {
            let real = resolved(&path);
            if sandbox.is_planted(&path) {
                continue;
            }
            for part in self.installation(&path).into_iter().chain(self.installation(&real)) {
                if part.starts_with(self.folder.join("adapters")) {
                    sandbox.allow(part, Mount::Read)
                } else {
                    sandbox.reveal(&part)
                }
            }
            // It is found by this path, which may lead through links and folders that are not there.
            if path.components().any(|part| part == Component::ParentDir) {
                for folder in path.ancestors().filter(|it| it.ends_with("..")).filter_map(Path::parent).map(resolved) {
                    if !sandbox.shows(&folder) {
                        sandbox.allow(folder, Mount::Folder);
                    }
                }
            } else if real != path && !sandbox.shows(&resolved(path.parent().unwrap_or(&path))) {
                sandbox.allow(path, Mount::Link(real));
            }
        }
    }

    fn installation(&self, program: &Path) -> Vec<PathBuf> {
        if let Some(packages) = program.ancestors().filter(|it| it.ends_with("node_modules")).last() {
            return vec![packages.to_owned()];
        }
        let Some(programs) = program.parent() else { return Vec::new() };
        match self.prefix_of(programs) {
            Some(prefix) if prefix.join("pyvenv.cfg").exists() => vec![prefix.to_owned()],
            _ => self.libraries_beside(programs).into_iter().chain([program.to_owned()]).collect(),
        }
    }

    pub(super) fn libraries_beside(&self, programs: &Path) -> Option<PathBuf> {
        self.prefix_of(programs).map(|prefix| prefix.join("lib"))
    }

    /// The folder that a `bin` folder was installed into, unless that holds a person's other files too.
    fn prefix_of<'a>(&self, programs: &'a Path) -> Option<&'a Path> {
        let prefix = programs.parent().filter(|_| programs.ends_with("bin"))?;
        self.home().is_none_or(|home| !home.join(".local").starts_with(prefix)).then_some(prefix)
    }

    pub fn home(&self) -> Option<PathBuf> {
        self.env.get("HOME").map(|home| resolved(Path::new(&home)))
    }
}
