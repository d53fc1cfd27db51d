//! What a sandboxed process sees, as arguments for bubblewrap.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{process::os::is_root, resolved};

/// The network is shared. Without `--cap-drop`, root could undo the mounts.
/// The first process inside is our own supervisor, which lets the others end in peace.
const ISOLATION: [&str; 8] = [
    "--die-with-parent",
    "--new-session",
    "--unshare-user",
    "--unshare-pid",
    "--as-pid-1",
    "--unshare-ipc",
    "--cap-drop",
    "ALL",
];
/// Codex runs commands in a bubblewrap of its own, and Linux lets root into a further user namespace only with this.
/// It adds nothing to what root can do with a file of its own anyway, by the set-user-ID bit.
const FOR_ROOT: [&str; 2] = ["--cap-add", "CAP_SETFCAP"];

#[derive(Clone, Debug, PartialEq)]
pub enum Mount {
    Read,
    Write,
    /// Another file or folder at this path, to read.
    From(PathBuf),
    Link(PathBuf),
    /// Only a place to pass through.
    Folder,
    /// A folder is replaced by an empty one, and a file by an empty file.
    Empty,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sandbox {
    bubblewrap: PathBuf,
    /// Our binary, which is the first thing to run inside.
    pub own_program: PathBuf,
    /// In this order, a folder is mounted before what is in it.
    mounts: BTreeMap<PathBuf, Mount>,
    hidden: Vec<PathBuf>,
    /// Folders that others than the owner write in.
    pub shared_projects: Vec<PathBuf>,
    /// Of the settings that were copied in. A runtime reads them once, so other settings need a new process.
    pub settings_hash: u64,
    /// Has strong references for as long as a process may be using this sandbox.
    pub in_use: Arc<()>,
}

impl Sandbox {
    pub(super) fn new(bubblewrap: PathBuf, own_program: PathBuf, hidden: Vec<PathBuf>) -> Self {
        let mounts = BTreeMap::from([("/tmp".into(), Mount::Empty), (own_program.clone(), Mount::Read)]);
        Self {
            bubblewrap,
            own_program,
            mounts,
            hidden,
            shared_projects: Vec::new(),
            settings_hash: 0,
            in_use: Arc::default(),
        }
    }

    /// For a path that a person or an agent may have chosen. Nothing is added that is missing, or is our data.
    pub fn add(&mut self, path: impl AsRef<Path>, mount: Mount) {
        let path = resolved(path.as_ref());
        let is_kept = mount == Mount::Read && self.mounts.contains_key(&path);
        if path.is_absolute() && path.exists() && !is_kept && !self.is_hidden(&path) {
            self.allow(path, mount);
        }
    }

    /// For a path of our own choosing, which may be in the data folder.
    pub fn allow(&mut self, path: impl Into<PathBuf>, mount: Mount) {
        self.mounts.insert(path.into(), mount);
    }

    /// Read-only, unless it can be seen already.
    pub fn reveal(&mut self, path: &Path) {
        if !self.shows(&resolved(path)) {
            self.add(path, Mount::Read);
        }
    }

    /// Empties a path, if it can be seen.
    pub(super) fn hide(&mut self, path: &Path) {
        let path = resolved(path);
        if self.shows(&path) {
            self.allow(path, Mount::Empty);
        }
    }

    /// For what the owner has named. It is shown at `seen_at`, also where it was hidden. Our data is never shown.
    pub fn grant(&mut self, path: &Path, seen_at: &Path) {
        let real = resolved(path);
        if !real.exists() || self.is_hidden(&real) || self.is_planted(path) {
            return;
        }
        if seen_at == real && !self.shows(&real) {
            self.allow(real, Mount::Read);
        } else if seen_at != real && !self.hidden.iter().any(|hidden| hidden.starts_with(&real)) {
            self.allow(seen_at, Mount::From(real));
        }
    }

    /// Whether a path leads out of a shared project by a link, which a member could have laid to any of the owner's
    /// files. A link to a program is how virtual environments work.
    pub fn is_planted(&self, path: &Path) -> bool {
        let is_program = path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
        let leads_out = |project: &PathBuf| path.starts_with(project) && !resolved(path).starts_with(project);
        self.shared_projects.iter().any(leads_out) && !is_program
    }

    fn is_hidden(&self, path: &Path) -> bool {
        self.hidden.iter().any(|hidden| path.starts_with(hidden))
    }

    /// The mount that a path is seen through, other than one at the path itself.
    pub(super) fn around(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().skip(1).find_map(|folder| self.mounts.get(folder))
    }

    pub(super) fn shows(&self, path: &Path) -> bool {
        matches!(self.mounts.get(path).or(self.around(path)), Some(Mount::Read | Mount::Write))
    }

    /// Bubblewrap follows links, so one that an agent has put in place of a mounted path would mount its target.
    pub fn check(&self) -> std::io::Result<()> {
        let is_moved = |(path, mount): &(&PathBuf, &Mount)| {
            matches!(mount, Mount::Read | Mount::Write | Mount::From(_)) && resolved(path) != **path
        };
        let moved = self.mounts.iter().find(is_moved);
        moved.map_or(Ok(()), |(path, _)| Err(std::io::Error::other(format!("{} has become a link", path.display()))))
    }

    /// All up to the command.
    pub fn arguments(&self) -> Vec<OsString> {
        let mut all = self.clone();
        for hidden in self.hidden.iter().filter(|hidden| self.shows(hidden) || hidden.is_dir()) {
            all.allow(hidden, Mount::Empty);
        }
        // A mount point cannot be renamed. Otherwise a folder above a hidden one could be, and the next sandbox would miss it.
        for path in all.mounts.keys().cloned().collect::<Vec<_>>() {
            if all.around(&path) == Some(&Mount::Write) {
                for folder in path.ancestors().skip(1) {
                    if all.mounts.contains_key(folder) {
                        break;
                    }
                    all.allow(folder, Mount::Write);
                }
            }
        }
        let mut words: Vec<OsString> = vec![self.bubblewrap.clone().into()];
        words.extend(ISOLATION.map(OsString::from));
        if is_root() {
            words.extend(FOR_ROOT.map(OsString::from));
        }
        for (path, mount) in &all.mounts {
            let (flag, source) = match mount {
                Mount::Read => ("--ro-bind", Some(path.as_path())),
                Mount::Write => ("--bind", Some(path.as_path())),
                Mount::From(source) => ("--ro-bind", Some(&**source)),
                Mount::Link(_) if matches!(all.around(path), Some(Mount::Read | Mount::Write)) => continue,
                Mount::Link(target) => ("--symlink", Some(&**target)),
                Mount::Folder => ("--dir", None),
                Mount::Empty if path.is_dir() => ("--tmpfs", None),
                Mount::Empty if path.exists() => ("--ro-bind", Some(Path::new("/dev/null"))),
                Mount::Empty => continue,
            };
            words.push(flag.into());
            words.extend(source.into_iter().chain([path.as_path()]).map(OsString::from));
        }
        // Else a command such as `multiagent token create` would seem to work, on a new and empty data folder.
        for hidden in self.hidden.iter().filter(|hidden| hidden.is_dir()) {
            words.extend(["--remount-ro".into(), hidden.into()]);
        }
        words.extend(["--proc", "/proc", "--dev", "/dev", "--"].map(OsString::from));
        words
    }
}
