//! A borrowed agent's own home folder. The agent writes there too, so no link in it is followed out of it.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, OpenOptions, OpenOptionsExt},
};
use nix::fcntl::OFlag;

#[derive(Clone)]
pub struct Home(pub PathBuf);

impl Home {
    /// Writes into the file that is there, so that a sandbox which has it mounted sees the change.
    pub fn write(&self, file: &Path, content: &[u8]) -> io::Result<()> {
        let (folder, file) = self.open(file)?;
        folder.create_dir_all(file.parent().unwrap_or(file))?;
        match folder.symlink_metadata(file) {
            Ok(old) if !old.is_file() || old.permissions().readonly() => folder.remove_file(file)?,
            Ok(old) if old.len() == content.len() as u64 && folder.read(file)? == content => return Ok(()),
            _ => {}
        }
        let mut options = OpenOptions::new();
        options.write(true).create(true).mode(0o600).custom_flags(OFlag::O_NONBLOCK.bits());
        let mut opened = folder.open_with(file, &options)?;
        opened.write_all(content)?;
        opened.set_len(content.len() as u64)
    }

    pub fn remove(&self, file: &Path) {
        // Mostly there is none.
        let _ = self.open(file).and_then(|(folder, file)| folder.remove_file(file));
    }

    pub fn create_folder(&self, path: &Path) -> io::Result<()> {
        self.open(path).and_then(|(folder, path)| folder.create_dir_all(path))
    }

    /// The folder, and the path within it.
    fn open<'a>(&self, path: &'a Path) -> io::Result<(Dir, &'a Path)> {
        let inside = path.strip_prefix(&self.0).map_err(io::Error::other)?;
        Ok((Dir::open_ambient_dir(&self.0, ambient_authority())?, inside))
    }
}
