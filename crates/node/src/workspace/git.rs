//! Runs the machine's own git, so that a person's configuration and hooks apply.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use model::error::{AppError, AppResult};

use crate::{
    Env, Node, process,
    sandbox::{Mount, Sandbox},
};

/// A hook may run tests.
const LIMIT: Duration = Duration::from_secs(4 * 60);
/// What git leaves beside its index while it waits for a person.
const UNDER_WAY: [(&str, &str); 5] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

#[derive(Clone)]
pub struct Git {
    pub folder: PathBuf,
    pub env: Env,
    /// Hooks and filters are programs of the project's.
    pub sandbox: AppResult<Option<Sandbox>>,
}

/// Where a folder stands in its repository.
pub struct Repository {
    /// At the top of the working tree.
    pub git: Git,
    /// Empty, or a path that ends in `/`.
    pub prefix: String,
    pub index: PathBuf,
    pub objects: PathBuf,
}

impl Node {
    pub(super) fn git(&self, folder: impl Into<PathBuf>) -> Git {
        let mut env = self.env.clone();
        // These would point git at the repository that MultiAgent was started from.
        env.0.retain(|name, _| !["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"].contains(&name.as_str()));
        for (name, value) in
            [("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("GIT_EDITOR", "true"), ("LANGUAGE", "en")]
        {
            env.set(name, value);
        }
        let (folder, baselines) = (folder.into(), self.folder.join("baselines"));
        let top = top_of(&folder);
        let mut sandbox = self.guard.check_unmoved(&folder).and_then(|()| self.guard.for_git(top, &mut env));
        if let Ok(Some(sandbox)) = &mut sandbox
            && baselines.is_dir()
        {
            sandbox.allow(baselines, Mount::Read);
        }
        Git { folder, env, sandbox }
    }

    pub(super) async fn repository(&self, folder: &str) -> AppResult<Repository> {
        if !Path::new(folder).is_dir() {
            return Err(AppError::NoSuchFolder(folder.to_owned()));
        }
        // Most chats outside a repository start without a process being run for nothing.
        if !Path::new(folder).ancestors().any(is_top) {
            return Err(AppError::NotARepository);
        }
        let asked = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--show-prefix",
            "--git-path",
            "index",
            "--git-path",
            "objects",
        ];
        match self.git(folder).run(&asked).await?.lines().collect::<Vec<_>>()[..] {
            // The node copies the index itself, and that path may be a link.
            [top, prefix, index, objects] if !self.guard.is_secret(index.as_ref()) => Ok(Repository {
                git: self.git(top),
                prefix: prefix.to_owned(),
                index: index.into(),
                objects: objects.into(),
            }),
            _ => Err(AppError::NotARepository),
        }
    }
}

impl Repository {
    /// A commit of ours would be taken for the next step of that work.
    pub async fn refuse_during_other_work(&self) -> AppResult<()> {
        self.git.refuse_during_merge().await?;
        match UNDER_WAY.iter().find(|(mark, _)| self.index.with_file_name(mark).exists()) {
            Some((_, work)) => {
                Err(AppError::Git(format!("the repository is in the middle of a {work}; finish it first")))
            }
            None => Ok(()),
        }
    }

    /// A git that works on a copy of the index, in `scratch`.
    pub fn with_own_index(&self, scratch: &Path) -> std::io::Result<Git> {
        let index = scratch.join("index");
        // Git trusts a file's time only if the index is newer, so the copy must be as old as the original.
        if let Ok(modified) = self.index.metadata().and_then(|index| index.modified()) {
            std::fs::copy(&self.index, &index)?;
            std::fs::File::options().write(true).open(&index)?.set_modified(modified)?;
        }
        let mut git = self.git.clone().also_writing(scratch);
        git.env.set("GIT_INDEX_FILE", index.display().to_string());
        Ok(git)
    }
}

impl Git {
    /// For a folder in the node's own.
    pub fn also_writing(mut self, folder: &Path) -> Self {
        if let Ok(Some(sandbox)) = &mut self.sandbox
            && folder.is_dir()
        {
            sandbox.allow(folder, Mount::Write);
        }
        self
    }

    /// Gives what it printed, without the last line end.
    pub async fn run(&self, arguments: &[&str]) -> AppResult<String> {
        let output = self.feed(arguments, &[]).await?;
        Ok(String::from_utf8_lossy(output.strip_suffix(b"\n").unwrap_or(&output)).into_owned())
    }

    pub async fn feed(&self, arguments: &[&str], input: &[u8]) -> AppResult<Vec<u8>> {
        // A folder of plain files can pass for a bare repository, whose configuration names commands.
        let lead =
            ["git", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false", "-c", "safe.bareRepository=explicit"];
        let command: Vec<_> = lead.iter().chain(arguments).map(|word| (*word).to_owned()).collect();
        process::run(
            &command,
            &self.folder,
            (&self.env, self.sandbox.as_ref().map_err(Clone::clone)?.as_ref()),
            input,
            LIMIT,
        )
        .await
        .map_err(AppError::Git)
    }

    /// `None` before the first commit.
    pub async fn head(&self) -> Option<String> {
        self.run(&["rev-parse", "--verify", "--quiet", "HEAD"]).await.ok()
    }

    pub async fn is_merging(&self) -> bool {
        self.run(&["rev-parse", "--verify", "--quiet", "MERGE_HEAD"]).await.is_ok()
    }

    /// Staging a file then would mark its conflict as resolved.
    pub async fn refuse_during_merge(&self) -> AppResult<()> {
        if self.is_merging().await || !self.run(&["ls-files", "--unmerged", ":/"]).await?.is_empty() {
            return Err(AppError::Git("the repository is in the middle of a merge; finish it first".into()));
        }
        Ok(())
    }

    pub async fn branch(&self) -> Option<String> {
        self.run(&["symbolic-ref", "--short", "--quiet", "HEAD"]).await.ok()
    }
}

/// The top of the working tree that holds the folder, or else the folder.
pub fn top_of(folder: &Path) -> &Path {
    folder.ancestors().find(|top| is_top(top)).unwrap_or(folder)
}

/// A path as git takes it, with `*` and `:` meaning themselves.
pub fn literal(path: &str) -> String {
    format!(":(literal){}", if path.is_empty() { "." } else { path })
}

/// The items of output that was asked for with `-z`.
pub fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|item| !item.is_empty())
}

/// An empty `.git` makes no repository. Codex's sandbox leaves one in the folders that it may write, `/tmp` among them.
fn is_top(folder: &Path) -> bool {
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

/// Paths as input for `-z`, each after `lead`.
pub fn zero_ended(paths: &[Vec<u8>], lead: &[u8]) -> Vec<u8> {
    paths.iter().flat_map(|path| [lead, path, b"\0"].concat()).collect()
}
