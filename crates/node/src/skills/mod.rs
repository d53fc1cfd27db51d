//! Skills: folders with a `SKILL.md`, in the agent's own store and in the places where its runtime looks.

mod editing;
mod encoding;
mod line_ends;
mod renaming;

use std::{
    collections::BTreeSet,
    fs,
    io::Read,
    path::{Path, PathBuf},
};

pub use builtin::Skill;
use encoding::{MAX_SKILL_BYTES, SkillText, Unreadable};
use model::{
    error::AppError,
    skill::{MAIN_FILE, parts_of},
    text::one_line,
};
pub use renaming::Renaming;

use crate::{Node, agents::Profile, resolved, runtimes::quirks};

/// A skill as a chat is to be given it.
pub struct Instructions {
    /// Without the front matter.
    pub body: String,
    /// The runtime finds this very file under the skill's slug, and can read it.
    pub is_runtimes_own: bool,
}

impl Node {
    /// By slug. Of two with one slug, the agent's own wins, and then the project's.
    pub(crate) fn skills(&self, profile: &Profile, folder: &Path) -> Vec<Skill> {
        let places = [self.own_skills_of(profile)].into_iter().chain(self.usual_skill_places(profile, Some(folder)));
        let found = places.flat_map(|place| fs::read_dir(place).into_iter().flatten().flatten());
        let mut skills: Vec<_> =
            found.filter_map(|entry| skill_in(self.read_skill(profile, &entry.path())?.ok(), entry.path())).collect();
        skills.sort_by_key(|skill| skill.slug.to_lowercase());
        skills.dedup_by_key(|skill| skill.slug.to_lowercase());
        skills
    }

    /// For a chat in `project`. `None` if the skill has gone.
    pub(crate) fn instructions_in(
        &self,
        profile: &Profile,
        skill: &Skill,
        project: &Path,
    ) -> Option<Result<Instructions, Unreadable>> {
        // Of two with one slug, the runtime may prefer the other.
        let places = self.usual_skill_places(profile, Some(project));
        let namesakes: BTreeSet<_> =
            places.iter().map(|place| resolved(&place.join(&skill.slug))).filter(|folder| folder.is_dir()).collect();
        let is_only_one = namesakes == [resolved(&skill.folder)].into();
        let instructions = |file: SkillText| Instructions {
            body: parts_of(&file.text).body.trim().to_owned(),
            is_runtimes_own: is_only_one && file.is_utf8,
        };
        Some(self.read_skill(profile, &skill.folder)?.map(instructions))
    }

    /// It is the opened file that is checked: a link, which an agent can swap in, must not lead the node into its own
    /// data, nor to a file that is no skill.
    fn read_skill(&self, profile: &Profile, folder: &Path) -> Option<Result<SkillText, Unreadable>> {
        let path = main_file(folder)?;
        let file = fs::File::open(&path).ok()?;
        let opened = crate::process::os::path_of(&file).unwrap_or(path);
        let is_skill = opened.file_name().is_some_and(|name| name.eq_ignore_ascii_case(MAIN_FILE));
        let is_open_to_agent = opened.starts_with(self.own_folder_of(profile.id)) || !self.guard.is_secret(&opened);
        (is_skill && is_open_to_agent).then(|| text_of(file))?
    }

    /// A private chat has its agent's skills. Links in its own folder could lead the node anywhere.
    pub(crate) fn skills_for(&self, profile: &Profile, folder: &str, is_private: bool) -> Vec<Skill> {
        let own = self.own_folder_of(profile.id);
        self.skills(
            profile,
            if is_private { profile.settings.folder.as_ref().map_or(&*own, Path::new) } else { Path::new(folder) },
        )
    }

    fn own_skills_of(&self, profile: &Profile) -> PathBuf {
        self.own_folder_of(profile.id).join("skills")
    }

    fn usual_skill_places(&self, profile: &Profile, project: Option<&Path>) -> Vec<PathBuf> {
        let (usual, home) = (quirks(profile.settings.runtime).skill_folders(), self.env_of(profile).get("HOME"));
        let bases = [project, home.as_deref().map(Path::new)].into_iter().flatten();
        let places = bases.flat_map(|base| usual.iter().map(move |name| base.join(name)));
        places.chain(self.state_folder_of(profile, None)).map(|place| place.join("skills")).collect()
    }
}

pub fn find<'a>(skills: &'a [Skill], slug: &str) -> Result<&'a Skill, AppError> {
    let wanted = slug.trim_start_matches('/').to_lowercase();
    skills
        .iter()
        .find(|skill| skill.slug.to_lowercase() == wanted)
        .ok_or_else(|| AppError::NoSuchSkill(slug.to_owned()))
}

/// One that cannot be read is listed too, so that choosing it tells why.
fn skill_in(file: Option<SkillText>, folder: PathBuf) -> Option<Skill> {
    let slug = folder.file_name()?.to_str().filter(|name| !name.starts_with('.'))?.to_owned();
    let front = file.as_ref().and_then(|file| parts_of(&file.text).front.ok()).unwrap_or_default();
    let fields: yaml_serde::Value = yaml_serde::from_str(front).unwrap_or_default();
    let description = one_line(fields["description"].as_str().unwrap_or_default(), 1000);
    // By its line, since a slip elsewhere in the YAML must not hand the model a skill that it was denied.
    let forbids_model = |line: &str| {
        let value =
            line.strip_prefix("disable-model-invocation:").unwrap_or_default().trim_start_matches([' ', '"', '\'']);
        value.to_lowercase().starts_with("true")
    };
    // The model reads a skill's file by itself, and would get garbage from one that is not in UTF-8.
    let is_manual = front.lines().any(forbids_model) || !file.as_ref().is_some_and(|file| file.is_utf8);
    Some(Skill { slug, description, folder, is_manual })
}

fn main_file(folder: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    Some(entries.find(|entry| entry.file_name().eq_ignore_ascii_case(MAIN_FILE) && entry.path().is_file())?.path())
}

fn text_of(file: fs::File) -> Option<Result<SkillText, Unreadable>> {
    let mut bytes = Vec::new();
    file.take(MAX_SKILL_BYTES as u64 + 1).read_to_end(&mut bytes).ok()?;
    Some(encoding::decode(&bytes))
}
