//! A backup is a tar archive, compressed with zstd: a manifest, the hub's database as SQLite, and the node's folder.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use migrations::{Condition, Depth, Schema};
use serde::{Deserialize, Serialize};

use crate::{data_folder::FORMAT, databases::Databases};

const MANIFEST: &str = "multiagent-backup.json";

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u32,
    node_folder: String,
}

/// The hub comes first. A node that is ahead of it only sends again what the hub lacks.
/// The databases keep their schemas, so the release that wrote them can restore them.
pub async fn back_up(databases: Databases<'_>, file: &Path) -> Result<()> {
    let folder = databases.folder;
    let has_hub = databases.check(Schema::Hub, Depth::EveryPage).await? != Condition::Empty;
    let has_node = databases.check(Schema::Node, Depth::EveryPage).await? != Condition::Empty;
    ensure!(has_hub || has_node, "{} holds nothing to back up", folder.0.display());
    let scratch = tempfile::tempdir_in(&folder.0)?;
    let node = folder.0.canonicalize()?.join("node");
    let file = std::path::absolute(file)?;
    // Only its user can read it, and it takes the file's place once it is whole.
    let partial = tempfile::NamedTempFile::new_in(file.parent().context("give the name of a file")?)?;
    let mut archive = tar::Builder::new(zstd::Encoder::new(partial.as_file(), 3)?);
    archive.follow_symlinks(false);
    let manifest = Manifest { format: folder.format().unwrap_or(FORMAT), node_folder: format!("{}/", node.display()) };
    fs::write(scratch.path().join(MANIFEST), serde_json::to_vec(&manifest)?)?;
    archive.append_path_with_name(scratch.path().join(MANIFEST), MANIFEST)?;
    if has_hub {
        databases.snapshot(Schema::Hub, &scratch.path().join("hub.db")).await?;
        archive.append_path_with_name(scratch.path().join("hub.db"), "hub.db")?;
    }
    if has_node {
        databases.snapshot(Schema::Node, &scratch.path().join("node.db")).await?;
        archive.append_path_with_name(scratch.path().join("node.db"), "node/node.db")?;
        add_node_files(&mut archive, &node)?;
    }
    archive.into_inner()?.finish()?.sync_all()?;
    partial.persist(&file)?;
    println!(
        "Wrote {}. It holds every chat and key, private ones too, so keep it where no agent can read it.",
        file.display()
    );
    Ok(())
}

/// Adapters can be installed again.
fn add_node_files(archive: &mut tar::Builder<impl io::Write>, node: &Path) -> Result<()> {
    let is_kept = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() > 1 || !(name == "adapters" || name.starts_with("node.db") || name.starts_with(".tmp"))
    };
    for entry in walkdir::WalkDir::new(node).min_depth(1).into_iter().filter_entry(is_kept) {
        let added = entry.map_err(io::Error::from).and_then(|entry| add(archive, &entry, node));
        match added {
            // Agents are at work meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            added => added?,
        }
    }
    Ok(())
}

fn add(archive: &mut tar::Builder<impl io::Write>, entry: &walkdir::DirEntry, node: &Path) -> io::Result<()> {
    let name = Path::new("node").join(entry.path().strip_prefix(node).map_err(io::Error::other)?);
    if entry.file_type().is_dir() || entry.file_type().is_symlink() {
        return archive.append_path_with_name(entry.path(), name);
    }
    if !entry.file_type().is_file() {
        return Ok(());
    }
    // A file that grows or shrinks meanwhile must still be as long as its header says.
    let (file, mut header) = (File::open(entry.path())?, tar::Header::new_gnu());
    header.set_metadata(&file.metadata()?);
    let length = header.size()?;
    archive.append_data(&mut header, name, file.chain(io::repeat(0)).take(length))
}

pub async fn restore(databases: Databases<'_>, config: &hub::Config, file: &Path) -> Result<()> {
    let node = config.folder.canonicalize()?.join("node");
    if node.exists() || config.folder.join("hub.db").exists() {
        bail!("{} holds data already; restore into an empty folder with --data-dir", config.folder.display());
    }
    let scratch = tempfile::tempdir_in(&config.folder)?;
    let unpack = || -> Result<Manifest> {
        tar::Archive::new(zstd::Decoder::new(File::open(file)?)?).unpack(scratch.path())?;
        Ok(serde_json::from_slice(&fs::read(scratch.path().join(MANIFEST))?)?)
    };
    let manifest = unpack().with_context(|| format!("{} is not a whole MultiAgent backup", file.display()))?;
    ensure!(manifest.format <= FORMAT, "{} was written by a newer MultiAgent; upgrade this one", file.display());
    let (new_folder, unpacked_node) = (format!("{}/", node.display()), scratch.path().join("node"));
    let moved = (manifest.node_folder.as_str(), new_folder.as_str());
    if unpacked_node.exists() {
        migrations::upgrade(Schema::Node, None, &unpacked_node.join("node.db")).await?;
        node::settle_restored(&unpacked_node.join("node.db"), moved, !scratch.path().join("hub.db").exists()).await?;
    }
    if scratch.path().join("hub.db").exists() {
        migrations::upgrade(Schema::Hub, None, &scratch.path().join("hub.db")).await?;
        let own_file = config.folder.join("hub.db");
        let target = migrations::inspect(Schema::Hub, databases.hub_url, &own_file, Depth::Schema).await?;
        ensure!(target != Condition::Behind, "the database is in use already; restore into an empty one");
        hub::restore(config, &scratch.path().join("hub.db"), moved).await?;
    }
    if unpacked_node.exists() {
        fs::rename(unpacked_node, node)?;
    }
    databases.folder.mark_current()?;
    println!("Restored into {}.", config.folder.display());
    Ok(())
}
