//! What changed in a folder since its chat began.
//!
//! The folder is snapshotted as a git tree at the start, and again for each look. Snapshots use an index and an
//! object store of our own, so the person's repository gets nothing from them.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    fs,
    io::Write,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, bail};
use model::{
    error::AppError,
    ids::{BlobId, ChatId},
    workspace::{ChangedFile, Changes, Commit, FileChange, Workspace},
};
use tempfile::TempDir;

use super::git::{Git, Repository, items, literal, zero_ended};
use crate::Node;

/// A new chat waits no longer for its snapshot.
const BASELINE_LIMIT: Duration = Duration::from_secs(10);
/// A larger file that is not committed is known by its size and time, and is not read.
const MAX_READ_BYTES: u64 = 8 << 20;
const MAX_UNCOMMITTED_FILES: usize = 20_000;
const MAX_DIFF_BYTES: usize = 512 << 10;
const MAX_COMMITS: &str = "--max-count=100";

/// The folder then and now, as trees.
pub(super) struct Comparison {
    pub repository: Repository,
    /// Sees both trees.
    git: Git,
    then: String,
    now: String,
    commit_then: Option<String>,
    /// What was committed then, and what is now. Before the first commit, that is the empty tree.
    head_then: String,
    head: String,
    exact: bool,
    _scratch: TempDir,
}

pub(super) struct Listing {
    /// Each with its path from the top of the repository, in the bytes that git has.
    files: Vec<(Vec<u8>, ChangedFile)>,
    /// The paths that a commit takes out. One that git was told to forget may still be on disk.
    pub removed: BTreeSet<Vec<u8>>,
    /// A hash of the branch, and of the old and new content of every file that a commit takes.
    pub version: String,
}

impl Node {
    fn baseline_folder(&self, origin: ChatId) -> PathBuf {
        self.folder.join("baselines").join(origin.to_string())
    }

    /// Without a baseline, changes are counted from the last commit before the chat.
    pub(crate) async fn record_baseline(&self, origin: ChatId, folder: &str) {
        let kept = self.baseline_folder(origin);
        let recording = async {
            let (repository, scratch) = (self.repository(folder).await?, tempfile::tempdir_in(&self.folder)?);
            let git = scratch_git(&repository, scratch.path(), None)?;
            let (tree, head) = tokio::join!(snapshot(&repository, &git), repository.git.head());
            // Not through a link, which a filter of the project's could have left.
            write!(fs::File::create_new(scratch.path().join("start"))?, "{} {}", tree?, head.unwrap_or_default())?;
            let _ = fs::remove_file(scratch.path().join("index"));
            kept.parent().map_or(Ok(()), fs::create_dir_all)?;
            anyhow::Ok(fs::rename(scratch.path(), &kept)?)
        };
        if !kept.exists() {
            let _ = tokio::time::timeout(BASELINE_LIMIT, recording).await;
        }
    }

    pub(crate) fn drop_baseline(&self, origin: ChatId) {
        // A chat outside a repository has none.
        let _ = fs::remove_dir_all(self.baseline_folder(origin));
    }

    pub(super) async fn compare(&self, place: &Workspace) -> Result<Comparison> {
        let (repository, baseline) = (self.repository(place.folder()).await?, self.baseline_folder(place.origin));
        let (scratch, start) = (tempfile::tempdir_in(&self.folder)?, fs::read_to_string(baseline.join("start")).ok());
        let git = scratch_git(&repository, scratch.path(), start.as_ref().map(|_| baseline.as_path()))?;
        let now = snapshot(&repository, &git).await?;
        let mut recorded = start.as_ref().and_then(|start| start.split_once(' '));
        // The snapshot leans on the repository's objects, which a rebase and a clean-up may have taken away.
        let is_gone = async |tree: &str| git.run(&["diff-tree", "-r", "--shortstat", tree, &now]).await.is_err();
        if let Some((tree, commit)) = recorded
            && (is_gone(tree).await || (!commit.is_empty() && git.run(&["cat-file", "-e", commit]).await.is_err()))
        {
            recorded = None;
        }
        let (then, commit) = match recorded {
            Some((tree, commit)) => (tree.to_owned(), commit.to_owned()),
            None => {
                let before = format!("--before=@{} +0000", place.began / 1000);
                let commit = git.run(&["rev-list", "-1", "--first-parent", &before, "HEAD"]).await.unwrap_or_default();
                (if commit.is_empty() { git.run(&["mktree"]).await? } else { commit.clone() }, commit)
            }
        };
        let commit_then = Some(commit).filter(|commit| !commit.is_empty());
        let or_empty = async |commit: Option<String>| match commit {
            Some(commit) => Ok(commit),
            None => git.run(&["mktree"]).await,
        };
        let head_then = or_empty(commit_then.clone()).await?;
        let head = or_empty(git.head().await).await?;
        Ok(Comparison {
            repository,
            git,
            then,
            now,
            commit_then,
            head_then,
            head,
            exact: recorded.is_some(),
            _scratch: scratch,
        })
    }

    pub(super) async fn changes(&self, place: &Workspace) -> Result<Changes> {
        let comparison = self.compare(place).await?;
        let (git, here) = (&comparison.repository.git, literal(&comparison.repository.prefix));
        let range = comparison.commit_then.as_ref().map_or("HEAD".to_owned(), |then| format!("{then}..HEAD"));
        let log = ["log", MAX_COMMITS, "--no-show-signature", "--format=%h %s", &range, "--", &here];
        let (listing, log, branch, worktree) =
            tokio::join!(comparison.listing(), git.run(&log), git.branch(), self.worktree_state(place));
        let commit = |(id, subject): (&str, &str)| Commit { id: id.to_owned(), subject: subject.to_owned() };
        let Listing { files, version, .. } = listing?;
        Ok(Changes {
            branch,
            commits: log.unwrap_or_default().lines().filter_map(|line| line.split_once(' ')).map(commit).collect(),
            files: files.into_iter().map(|(_, file)| file).collect(),
            exact: comparison.exact,
            worktree: worktree?,
            version,
        })
    }

    /// The lines of a unified diff, from its first hunk on.
    pub(super) async fn diff(&self, place: &Workspace, path: &str) -> Result<String> {
        if Path::new(path).is_absolute() || path.split('/').any(|part| part == "..") {
            bail!(AppError::OutsideFolder);
        }
        let Comparison { repository, git, then, now, head_then, head, _scratch, .. } = self.compare(place).await?;
        let path = literal(&(repository.prefix + path));
        let since = async |from: &str| git.run(&["diff-tree", "-r", "-p", from, &now, "--", &path]).await;
        let edits_before_chat = ["diff-tree", "-r", "--name-only", &head_then, &then, "--", &path];
        let (since_start, uncommitted, earlier) =
            tokio::try_join!(since(&then), since(&head), git.run(&edits_before_chat))?;
        // A commit takes the whole file, so it must not show earlier edits as lines that stay the same.
        let takes_earlier_edits = !earlier.is_empty() && !uncommitted.is_empty();
        let was_undone = since_start.is_empty();
        let patch = if takes_earlier_edits || was_undone { uncommitted } else { since_start };
        let hunks = patch.find("\n@@").map_or("", |start| &patch[start + 1..]);
        Ok(model::text::without_middle(hunks, MAX_DIFF_BYTES))
    }
}

impl Listing {
    pub fn uncommitted_paths(&self) -> Vec<Vec<u8>> {
        self.files.iter().filter(|(_, file)| file.uncommitted).map(|(path, _)| path.clone()).collect()
    }
}

impl Comparison {
    pub async fn listing(&self) -> Result<Listing> {
        let (mut files, open, committed, edited_earlier) = tokio::try_join!(
            self.files_since(&self.then),
            self.files_since(&self.head),
            self.differences(&self.head_then, &self.head),
            self.differences(&self.head_then, &self.then),
        )?;
        let mut open: BTreeMap<_, _> = open.into_iter().collect();
        for (path, file) in &mut files {
            match open.remove(path) {
                Some(since_head) if edited_earlier.contains_key(path) => {
                    *file = ChangedFile { has_earlier_edits: !committed.contains_key(path), ..since_head }
                }
                Some(_) => {}
                None => {
                    file.uncommitted = false;
                    file.committed = committed.contains_key(path);
                }
            }
        }
        // A change that was committed and then undone is as it was at the start, and needs a commit all the same.
        files.extend(committed.keys().filter_map(|path| open.remove_entry(path)));

        let pending = self.differences(&self.head, &self.now).await?;
        let taken: Vec<_> = files.iter().filter_map(|(path, _)| pending.get_key_value(path)).collect();
        let removed =
            taken.iter().filter(|(_, change)| change.ends_with(b" D")).map(|(path, _)| path.to_vec()).collect();
        let version = BlobId::of(&rmp_serde::to_vec(&(self.repository.git.branch().await, taken))?).to_string();
        Ok(Listing { files, removed, version })
    }

    /// By path: git's line with the modes and the ids of its contents in both trees.
    async fn differences(&self, from: &str, to: &str) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        let here = literal(&self.repository.prefix);
        let listed = self.git.feed(&["diff-tree", "-r", "-z", "--raw", from, to, "--", &here], &[]).await?;
        let listed: Vec<_> = items(&listed).collect();
        Ok(listed.chunks_exact(2).map(|pair| (pair[1].to_vec(), pair[0].to_vec())).collect())
    }

    async fn files_since(&self, from: &str) -> Result<Vec<(Vec<u8>, ChangedFile)>> {
        let (prefix, here) = (&self.repository.prefix, literal(&self.repository.prefix));
        let list = async |format: &str| {
            self.git.feed(&["diff-tree", "-r", "-z", format, from, &self.now, "--", &here], &[]).await
        };
        let (kinds, counts) = tokio::try_join!(list("--name-status"), list("--numstat"))?;
        let kinds: Vec<_> = items(&kinds).collect();
        let file = |(pair, counts): (&[&[u8]], &[u8])| {
            let counts = String::from_utf8_lossy(counts);
            let count = |index| counts.split('\t').nth(index).and_then(|count| count.parse().ok()).unwrap_or(0);
            let change = match pair[0] {
                b"A" => FileChange::Added,
                b"D" => FileChange::Deleted,
                _ => FileChange::Modified,
            };
            let path = String::from_utf8_lossy(pair[1].strip_prefix(prefix.as_bytes()).unwrap_or(pair[1])).into_owned();
            let file = ChangedFile {
                path,
                change,
                added: count(0),
                removed: count(1),
                uncommitted: true,
                committed: false,
                has_earlier_edits: false,
            };
            (pair[1].to_vec(), file)
        };
        Ok(kinds.chunks_exact(2).zip(items(&counts)).map(file).collect())
    }
}

/// A git that writes only below `scratch`, starting from a copy of the repository's index.
fn scratch_git(repository: &Repository, scratch: &Path, baseline: Option<&Path>) -> Result<Git> {
    let objects = scratch.join("objects");
    fs::create_dir_all(objects.join("info"))?;
    let others = [Some(repository.objects.clone()), baseline.map(|baseline| baseline.join("objects"))];
    fs::write(
        objects.join("info/alternates"),
        others.iter().flatten().map(|it| format!("{}\n", it.display())).collect::<String>(),
    )?;
    let mut git = repository.with_own_index(scratch)?;
    git.env.set("GIT_OBJECT_DIRECTORY", objects.display().to_string());
    Ok(git)
}

/// Gives the id of a tree with the folder as it is now, without what git ignores.
async fn snapshot(repository: &Repository, git: &Git) -> Result<String> {
    let listing =
        ["ls-files", "-z", "--modified", "--others", "--exclude-standard", "--", &literal(&repository.prefix)];
    let listed = git.feed(&listing, &[]).await?;
    // A path that ends in `/` is a repository of its own.
    let paths: Vec<_> = items(&listed).filter(|path| !path.ends_with(b"/")).collect();
    if paths.len() > MAX_UNCOMMITTED_FILES {
        bail!(AppError::Git(format!(
            "over {MAX_UNCOMMITTED_FILES} files are not committed; a .gitignore may be missing"
        )));
    }
    let mut small = Vec::new();
    for path in paths {
        match git.folder.join(OsStr::from_bytes(path)).symlink_metadata() {
            Ok(about) if about.is_file() && about.len() > MAX_READ_BYTES => {
                // With a NUL in it, git counts it as binary.
                let stand_in = format!("\0{} {} {}", about.len(), about.mtime(), about.mtime_nsec());
                let id = git.feed(&["hash-object", "-w", "--stdin"], stand_in.as_bytes()).await?;
                let line = [b"100644 ", id.trim_ascii(), b"\t", path, b"\0"].concat();
                git.feed(&["update-index", "--no-split-index", "-z", "--index-info"], &line).await?;
            }
            _ => small.push(path.to_vec()),
        }
    }
    if !small.is_empty() {
        let update = ["update-index", "--no-split-index", "--add", "--remove", "--replace", "-z", "--stdin"];
        git.feed(&update, &zero_ended(&small, b"")).await?;
    }
    Ok(git.run(&["write-tree"]).await?)
}
