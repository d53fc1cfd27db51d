//! Finds the git repository that a folder is in, without running git.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::resolved;

pub struct Repository {
    /// The folder that holds `.git`.
    pub top: PathBuf,
    /// Where git keeps its data. For a worktree, that is in the project.
    pub store: PathBuf,
    /// False if only `.git` says so. An agent can write that, and name any repository of the machine in it.
    pub is_its_own: bool,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let mark = top.join(".git");
        let named = || Some(top.join(fs::read_to_string(&mark).ok()?.strip_prefix("gitdir:")?.trim()));
        let own = resolved(&if mark.is_file() { named()? } else { mark.clone() });
        let is_store = |folder: &&Path| folder.join("HEAD").is_file() && folder.join("objects").is_dir();
        let store = own.ancestors().take(3).find(is_store)?.to_owned();
        let points_back = fs::read_to_string(own.join("gitdir")).is_ok_and(|it| resolved(&own.join(it.trim())) == mark);
        let is_submodule = top.ancestors().any(|outer| own.starts_with(outer.join(".git/modules")));
        Some(Self { top: top.to_owned(), store, is_its_own: own == mark || points_back || is_submodule })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_that_is_only_named_is_not_the_folders_own() {
        let machine = tempfile::tempdir().unwrap();
        let root = resolved(machine.path());
        for folder in ["shop/.git/objects", "shop/.git/worktrees/copy", "shop/src", "copy", "planted"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        let store = root.join("shop/.git");
        fs::write(store.join("HEAD"), "").unwrap();
        fs::write(store.join("worktrees/copy/gitdir"), format!("{}/copy/.git\n", root.display())).unwrap();
        for folder in ["copy", "planted"] {
            fs::write(root.join(folder).join(".git"), "gitdir: ../shop/.git/worktrees/copy\n").unwrap();
        }
        for (folder, is_its_own) in [("shop/src", true), ("copy", true), ("planted", false)] {
            let found = Repository::around(&root.join(folder)).unwrap();
            assert_eq!((&found.store, found.is_its_own), (&store, is_its_own), "{folder}");
        }
    }
}
