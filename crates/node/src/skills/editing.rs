//! What a person does to the files of an agent's skills, in its own folder of them and in its runtime's usual ones.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail, ensure};
use model::{
    error::{AppError, MAX_ATTACHED_MB},
    ids::{AgentId, BlobId},
    skill::{Expected, MAIN_FILE, PackedFile, SkillAnswer, SkillFile, SkillItem, SkillPath, SkillPlace, SkillRequest},
};

use super::{Renaming, line_ends};
use crate::{Node, agents::Profile, locked, resolved, workspace::files::Folder};

const MAX_ITEMS: usize = 2000;
const MAX_DEPTH: usize = 16;
const MAX_EDITED_BYTES: usize = 1 << 20;

impl Node {
    pub(crate) async fn use_skills(self: &Arc<Self>, agent: AgentId, request: SkillRequest) -> Result<SkillAnswer> {
        let renaming = match &request {
            SkillRequest::Move(from, to) => Renaming::by_move(from, to),
            _ => None,
        };
        let node = self.clone();
        let answer = tokio::task::spawn_blocking(move || node.use_skill_files(agent, request)).await??;
        if let Some(renaming) = renaming {
            self.follow_renaming(&renaming).await?;
        }
        Ok(answer)
    }

    /// Blocks.
    fn use_skill_files(&self, agent: AgentId, request: SkillRequest) -> Result<SkillAnswer> {
        let (profile, _alone) = (self.agents.get(agent)?, locked(&self.skill_edits));
        let open = |at: &SkillPath| self.open_place(&profile, &at.place);
        let mut answer = SkillAnswer::Done;
        match request {
            SkillRequest::List => return Ok(SkillAnswer::Places(self.places(&profile))),
            SkillRequest::Read(at) => return Ok(SkillAnswer::Bytes(open(&at)?.read(&at.path)?.into())),
            SkillRequest::Open(at) => return Ok(opened(&open(&at)?.read(&at.path)?)),
            SkillRequest::Pack(at) => return Ok(SkillAnswer::Packed(pack(&open(&at)?, &at.path)?)),
            SkillRequest::Write(at, bytes, expected) => {
                present(&open(&at)?, &at.path, expected)?;
                open(&at)?.write(&at.path, &bytes)?;
            }
            SkillRequest::Save(at, text, expected) => {
                let old = present(&open(&at)?, &at.path, expected)?;
                let text = line_ends::like(&String::from_utf8_lossy(&old), &text);
                open(&at)?.write(&at.path, text.as_bytes())?;
                answer = opened(text.as_bytes());
            }
            SkillRequest::Move(at, to) => move_item(&open(&at)?, &at, &to)?,
            SkillRequest::Remove(at) => {
                open(&at)?.remove(&at.path)?;
                remove_if_empty(&open(&at)?, at.slug())?;
            }
            SkillRequest::Unpack(slug, files) => unpack(&self.open_place(&profile, "")?, &slug, &files)?,
        }
        self.agents_changed();
        Ok(answer)
    }

    fn other_places(&self, profile: &Profile) -> Vec<PathBuf> {
        let mut places = Vec::new();
        for place in self.usual_skill_places(profile, profile.settings.folder.as_deref().map(Path::new)) {
            let place = resolved(&place);
            places.extend((place.is_dir() && !places.contains(&place)).then_some(place));
        }
        places
    }

    fn open_place(&self, profile: &Profile, place: &str) -> Result<Folder> {
        if place.is_empty() {
            std::fs::create_dir_all(self.own_skills_of(profile))?;
            return Folder::open(&self.own_skills_of(profile));
        }
        ensure!(self.other_places(profile).iter().any(|known| known == Path::new(place)), AppError::OutsideFolder);
        self.open_folder(Path::new(place))
    }

    fn places(&self, profile: &Profile) -> Vec<SkillPlace> {
        let others = self.other_places(profile).into_iter().map(|place| place.display().to_string());
        let listed = |folder: String| {
            let mut items = Vec::new();
            let is_whole = walk(&self.open_place(profile, &folder).ok()?, "", &mut items);
            Some(SkillPlace { folder, items, is_cut: !is_whole })
        };
        [String::new()].into_iter().chain(others).filter_map(listed).collect()
    }
}

fn move_item(place: &Folder, from: &SkillPath, to: &str) -> Result<()> {
    place.rename(&from.path, to)?;
    if let Some(renaming) = Renaming::by_move(from, to) {
        let main_file = format!("{}/{MAIN_FILE}", renaming.new);
        let text = place.read(&main_file).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(renamed) = text.and_then(|text| renaming.applied_to_main_file(&text)) {
            place.write(&main_file, renamed.as_bytes())?;
        }
    }
    remove_if_empty(place, from.slug())
}

/// A skill goes with its last file. A listing leaves `.git` out, so that is asked for by name.
fn remove_if_empty(place: &Folder, slug: &str) -> Result<()> {
    if place.list(slug).is_ok_and(|items| items.is_empty()) && !place.has(&format!("{slug}/.git")) {
        place.remove(slug)?;
    }
    Ok(())
}

/// Returns whether it listed all. Installed packages are no part of a skill.
fn walk(place: &Folder, below: &str, items: &mut Vec<SkillItem>) -> bool {
    for item in place.list(below).unwrap_or_default().into_iter().filter(|item| item.name != "node_modules") {
        let path = if below.is_empty() { item.name } else { format!("{below}/{}", item.name) };
        // A link can lead to a folder above itself.
        if items.len() == MAX_ITEMS || path.matches('/').count() == MAX_DEPTH {
            return false;
        }
        items.push(SkillItem { path: path.clone(), is_folder: item.is_folder });
        if item.is_folder && !walk(place, &path, items) {
            return false;
        }
    }
    true
}

fn opened(bytes: &[u8]) -> SkillAnswer {
    let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_EDITED_BYTES && !text.contains('\0'));
    SkillAnswer::File(SkillFile { text: text.map(line_ends::for_editor), version: BlobId::of(bytes) })
}

/// The file as it is, if that is as expected.
fn present(place: &Folder, path: &str, expected: Expected) -> Result<Vec<u8>> {
    match (expected, place.read(path)) {
        (_, Err(error)) if error.downcast_ref() == Some(&AppError::OutsideFolder) => Err(error),
        (Expected::Nothing, _) if place.has(path) => bail!(AppError::AlreadyThere(path.to_owned())),
        (Expected::Version(version), found) => {
            Ok(found.ok().filter(|bytes| BlobId::of(bytes) == version).ok_or(AppError::FileChanged)?)
        }
        (_, found) => Ok(found.unwrap_or_default()),
    }
}

fn pack(place: &Folder, slug: &str) -> Result<Vec<PackedFile>> {
    let (mut items, mut files, mut total) = (Vec::new(), Vec::new(), 0);
    place.list(slug)?;
    ensure!(walk(place, slug, &mut items), AppError::LargeSkill);
    for SkillItem { path, .. } in items.into_iter().filter(|item| !item.is_folder) {
        let (bytes, is_executable) = (place.read(&path)?, place.is_executable(&path));
        total += bytes.len();
        ensure!(total <= MAX_ATTACHED_MB << 20, AppError::LargeSkill);
        files.push(PackedFile { path: path[slug.len() + 1..].to_owned(), bytes: bytes.into(), is_executable });
    }
    Ok(files)
}

/// The skill appears whole or not at all.
fn unpack(place: &Folder, slug: &str, files: &[PackedFile]) -> Result<()> {
    let partial = format!(".{}.partial", uuid::Uuid::new_v4().simple());
    let written = files.iter().try_for_each(|file| {
        let path = format!("{partial}/{}", file.path);
        place.write(&path, &file.bytes)?;
        if file.is_executable { place.make_executable(&path) } else { Ok(()) }
    });
    written.and_then(|()| place.rename(&partial, slug)).inspect_err(|_| drop(place.remove(&partial)))
}
