//! The folder that holds every chat and secret. Only its user can read it, and only one process may serve it.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

const STICKY: u32 = 0o1000;
/// Raise it when a release adds a migration, or stores anything that the one before cannot read.
pub const FORMAT: u32 = 3;

pub struct DataFolder(pub PathBuf);

impl DataFolder {
    pub fn open(path: Option<PathBuf>) -> Result<Self> {
        let usual = || dirs::data_dir().map(|data| data.join("multiagent"));
        let path = std::path::absolute(path.or_else(usual).context("there is no home folder; give --data-dir")?)?;
        // Making a folder such as /tmp private would break the machine.
        if path.metadata().is_ok_and(|folder| folder.permissions().mode() & STICKY != 0) {
            bail!("{} is shared between users; give MultiAgent a folder of its own", path.display());
        }
        if format_of(&path) > Some(FORMAT) {
            bail!("{} was written by a newer MultiAgent; upgrade this one", path.display());
        }
        if !path.exists() {
            eprintln!("Creating the data folder {}", path.display());
        }
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&path)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o700)))
            .with_context(|| format!("the data folder {} cannot be made private", path.display()))?;
        Ok(Self(path))
    }

    /// The lock lasts while the file is open.
    pub fn lock(&self) -> Result<File> {
        let file = File::create(self.0.join("lock"))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => bail!("another multiagent is using {}", self.0.display()),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    /// That of the release which last started on it.
    pub fn format(&self) -> Option<u32> {
        format_of(&self.0)
    }

    /// From now on, earlier releases refuse the folder.
    pub fn mark_current(&self) -> Result<()> {
        if self.format() != Some(FORMAT) {
            fs::write(self.0.join("format"), FORMAT.to_string())?;
        }
        Ok(())
    }

    /// Lets `login-link` print the address that was last served.
    pub fn remember_address(&self, origin: &str) -> Result<()> {
        Ok(fs::write(self.0.join("address"), origin)?)
    }

    pub fn last_address(&self) -> Option<String> {
        fs::read_to_string(self.0.join("address")).ok()
    }
}

fn format_of(folder: &Path) -> Option<u32> {
    fs::read_to_string(folder.join("format")).ok()?.trim().parse().ok()
}
