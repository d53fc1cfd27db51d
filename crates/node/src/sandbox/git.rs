//! The sandbox of our own git. A repository names programs for git to run, such as hooks and filters, so in one that a
//! member could write, git gets little more than that member does.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
};

use model::{agent::Runtime, error::AppResult};

use super::{Guard, Repository, Sandbox};
use crate::{Env, private::LentVariables, resolved};

/// In the node's folder, one path a line. What a member wrote outlives their chat, so the list does too.
const MEMBERS_FOLDERS: &str = "members-folders.txt";
/// In the home folder. Git's stored credentials are not among them.
const GIT_SETTINGS: [&str; 6] = [
    ".gitconfig",
    ".gitignore",
    ".gitignore_global",
    ".config/git/config",
    ".config/git/ignore",
    ".config/git/attributes",
];

impl Guard {
    /// Notes that a member's turn is about to write in `project`, and so in its repository.
    pub fn note_members_folder(&self, project: &Path) -> io::Result<()> {
        let store = Repository::around(project).filter(|it| it.is_its_own).map(|it| it.store);
        let known = self.members_folders();
        let mut list = fs::OpenOptions::new().append(true).create(true).open(self.folder.join(MEMBERS_FOLDERS))?;
        for folder in store.into_iter().chain([resolved(project)]).filter(|folder| !known.contains(folder)) {
            list.write_all(format!("{}\n", folder.display()).as_bytes())?;
        }
        Ok(())
    }

    fn members_folders(&self) -> Vec<PathBuf> {
        let list = fs::read_to_string(self.folder.join(MEMBERS_FOLDERS)).unwrap_or_default();
        list.lines().map(PathBuf::from).filter(|folder| folder.is_absolute()).collect()
    }

    /// For git in the repository whose top is `top`. It takes out of `env` what git may not have there.
    pub fn for_git(&self, top: &Path, env: &mut Env) -> AppResult<Option<Sandbox>> {
        let top = resolved(top);
        let store = Repository::around(&top).map(|it| it.store);
        let is_touched = |folder: &PathBuf| top.starts_with(folder) || store.as_ref() == Some(folder);
        if !self.members_folders().iter().any(is_touched) {
            return self.around(Some(&top));
        }
        let lent = LentVariables { runtime: Runtime::Acp, named: Default::default() };
        let is_gits = |name: &str| name.starts_with("GIT_") && !name.starts_with("GIT_CONFIG_");
        env.0.retain(|name, _| name == "HOME" || is_gits(name) || lent.contains(name));
        let mut sandbox = self.for_project(env, &top, &[])?;
        for file in self.home().iter().flat_map(|home| GIT_SETTINGS.map(|name| home.join(name))) {
            sandbox.grant(&file, &file);
        }
        Ok(Some(sandbox))
    }
}
