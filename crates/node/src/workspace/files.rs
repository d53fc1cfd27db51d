//! Files below one folder. No path or link that a person or an agent gives can lead out of it.

use std::{
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Component, Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use cap_std::fs::{Dir, File, MetadataExt, Permissions, PermissionsExt};
use model::{
    entry::image_type,
    error::{AppError, MAX_DOWNLOAD_MB},
    mistake::Mistake,
    workspace::{FilePiece, FolderItem, Preview},
};

const PREVIEW_BYTES: u64 = 512 << 10;
const PIECE_BYTES: u64 = 1 << 20;
const FIND_LIMIT: Duration = Duration::from_millis(700);
const MAX_FOUND: usize = 20;

pub struct Folder(pub(super) Dir);

impl Folder {
    pub fn open(path: &Path) -> Result<Self> {
        let gone = |_| AppError::NoSuchFolder(path.display().to_string());
        Ok(Self(Dir::open_ambient_dir(path, cap_std::ambient_authority()).map_err(gone)?))
    }

    /// Folders first.
    pub fn list(&self, path: &str) -> Result<Vec<FolderItem>> {
        let (path, mut items) = (inside(path)?, Vec::new());
        for entry in self.0.read_dir(&path).map_err(told)?.flatten().filter(|entry| entry.file_name() != ".git") {
            let about = self.0.metadata(path.join(entry.file_name())).ok();
            let (is_folder, bytes) = about.map_or((false, 0), |about| (about.is_dir(), about.len()));
            items.push(FolderItem { name: entry.file_name().to_string_lossy().into_owned(), is_folder, bytes });
        }
        items.sort_by_cached_key(|item| (!item.is_folder, item.name.to_lowercase()));
        Ok(items)
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        if self.0.metadata(inside(path)?).map_err(told)?.len() > MAX_DOWNLOAD_MB << 20 {
            bail!(AppError::LargeFile);
        }
        self.start_of(path, MAX_DOWNLOAD_MB << 20)
    }

    pub fn piece(&self, path: &str, offset: u64) -> Result<FilePiece> {
        let mut file = self.file(path)?;
        if file.metadata()?.len() > MAX_DOWNLOAD_MB << 20 && offset == 0 {
            bail!(AppError::LargeFile);
        }
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        (&file).take(PIECE_BYTES).read_to_end(&mut bytes).map_err(told)?;
        // Taken after the read, so that a write during it shows.
        let about = file.metadata()?;
        Ok(FilePiece { bytes, length: about.len(), inode: about.ino(), modified: (about.mtime(), about.mtime_nsec()) })
    }

    pub fn preview(&self, path: &str) -> Result<Preview> {
        let bytes = self.start_of(path, PREVIEW_BYTES)?;
        Ok(if image_type(&bytes).is_some() {
            Preview::Image
        } else if bytes.contains(&0) {
            Preview::Binary
        } else {
            Preview::Text {
                text: String::from_utf8_lossy(&bytes).into_owned(),
                is_cut: bytes.len() as u64 == PREVIEW_BYTES,
            }
        })
    }

    fn start_of(&self, path: &str, limit: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file(path)?.take(limit).read_to_end(&mut bytes).map_err(told)?;
        Ok(bytes)
    }

    fn file(&self, path: &str) -> Result<File> {
        let path = inside(path)?;
        // Opening a pipe would wait for ever.
        if !self.0.metadata(&path).map_err(told)?.is_file() {
            bail!(AppError::NotFound);
        }
        Ok(self.0.open(path).map_err(told)?)
    }

    /// A reader sees the old file or the new one, never half.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<()> {
        let path = below(path)?;
        let partial = path.with_file_name(format!(".{}.partial", uuid::Uuid::new_v4().simple()));
        let written = (path.parent().map_or(Ok(()), |parent| self.0.create_dir_all(parent)))
            .and_then(|()| {
                let mut file = self.0.create(&partial)?;
                file.write_all(bytes)?;
                // A script that is replaced stays executable.
                self.0.metadata(&path).map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
                file.sync_all()
            })
            .and_then(|()| self.0.rename(&partial, &self.0, &path));
        Ok(written.inspect_err(|_| drop(self.0.remove_file(&partial))).map_err(told)?)
    }

    pub fn has(&self, path: &str) -> bool {
        below(path).is_ok_and(|path| self.0.symlink_metadata(path).is_ok())
    }

    /// It never replaces anything.
    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        if self.has(to) {
            bail!(AppError::AlreadyThere(to.to_owned()));
        }
        let (from, to) = (below(from)?, below(to)?);
        self.0.symlink_metadata(&from).map_err(told)?;
        if to.starts_with(&from) {
            bail!(Mistake::MovedIntoItself.error());
        }
        let parent = to.parent().map_or(Ok(()), |parent| self.0.create_dir_all(parent));
        Ok(parent.and_then(|()| self.0.rename(from, &self.0, &to)).map_err(told)?)
    }

    pub fn is_executable(&self, path: &str) -> bool {
        self.0.metadata(path).is_ok_and(|about| about.permissions().mode() & 0o100 != 0)
    }

    pub fn make_executable(&self, path: &str) -> Result<()> {
        Ok(self.0.set_permissions(below(path)?, Permissions::from_mode(0o755)).map_err(told)?)
    }

    /// A file, or a folder with all in it.
    pub fn remove(&self, path: &str) -> Result<()> {
        let path = below(path)?;
        let is_folder = self.0.symlink_metadata(&path).map_err(told)?.is_dir();
        Ok(if is_folder { self.0.remove_dir_all(path) } else { self.0.remove_file(path) }.map_err(told)?)
    }
}

fn inside(path: &str) -> Result<PathBuf, AppError> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_plain.then(|| Path::new(".").join(path)).ok_or(AppError::OutsideFolder)
}

/// Not the folder itself.
fn below(path: &str) -> Result<PathBuf, AppError> {
    Some(inside(path)?).filter(|path| path.file_name().is_some()).ok_or(AppError::NotFound)
}

fn told(error: io::Error) -> AppError {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => AppError::NotFound,
        // The system's own refusal has a code, and that of `cap_std` has none.
        io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => AppError::OutsideFolder,
        _ => AppError::Invalid(error.to_string()),
    }
}

/// Blocks. Paths that hold `words`, those with it in the file's name first. Hidden and ignored files are left out.
pub fn find(folder: &str, words: &str) -> Vec<String> {
    let (words, started) = (words.to_lowercase(), Instant::now());
    let entries = ignore::Walk::new(folder).flatten().take_while(|_| started.elapsed() < FIND_LIMIT);
    let files = entries.filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let paths = files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_str()?.to_owned()));
    let mut found: Vec<_> = paths.filter(|path| path.to_lowercase().contains(&words)).collect();
    found.sort_by_cached_key(|path| {
        (!model::text::folder_name(path).to_lowercase().contains(&words), path.len(), path.clone())
    });
    found.truncate(MAX_FOUND);
    found
}
