//! What follows a skill when its folder gets another name.

use std::{path::Path, sync::Arc};

use anyhow::Result;
use model::skill::{SkillPath, parts_of};

use super::find;
use crate::Node;

/// A skill's old slug and its new one.
pub struct Renaming {
    pub old: String,
    pub new: String,
}

impl Renaming {
    /// `None` for a move that renames no skill.
    pub fn by_move(from: &SkillPath, to: &str) -> Option<Self> {
        let to = SkillPath { place: from.place.clone(), path: to.to_owned() };
        let is_folder = |at: &SkillPath| at.path == at.slug();
        let moves_skill = (is_folder(from) && is_folder(&to)) || (from.is_main_file() && to.is_main_file());
        (moves_skill && from.slug() != to.slug()).then(|| Self { old: from.slug().into(), new: to.slug().into() })
    }

    fn is_old(&self, slug: &str) -> bool {
        slug.to_lowercase() == self.old.to_lowercase()
    }

    pub fn apply_to_slug(&self, slug: &mut String) {
        if self.is_old(slug) {
            slug.clone_from(&self.new);
        }
    }

    /// A prompt picks a skill with `/slug` on its first line. `None` if it does not pick this one.
    pub fn applied_to_prompt(&self, text: &str) -> Option<String> {
        let mut start = text.len() - text.trim_start().len();
        for piece in text[start..].lines().next()?.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            if word.strip_prefix('/').is_some_and(|slug| self.is_old(slug)) {
                return Some(format!("{}/{}{}", &text[..start], self.new, &text[start + word.len()..]));
            }
            start += piece.len();
        }
        None
    }

    /// The `name` in the front matter must equal the slug. `None` if it was not the old one.
    pub fn applied_to_main_file(&self, text: &str) -> Option<String> {
        let front = parts_of(text).front.ok()?;
        let names_old = |line: &&str| {
            line.strip_prefix("name:").is_some_and(|name| name.trim().trim_matches(['"', '\'']) == self.old)
        };
        let line = front.lines().find(names_old)?;
        let name = yaml_serde::to_string(&self.new).ok()?;
        Some(text.replacen(&format!("\n{line}"), &format!("\nname: {}", name.trim_end()), 1))
    }
}

impl Node {
    /// For every agent that has lost the old skill and gained the new one: several may share a folder of skills.
    pub(super) async fn follow_renaming(self: &Arc<Self>, renaming: &Renaming) -> Result<()> {
        for profile in self.agents.all().iter().filter(|profile| !profile.state.removed) {
            let Ok(folder) = self.folder_for(profile, None) else { continue };
            let skills = self.skills(profile, Path::new(&folder));
            if find(&skills, &renaming.old).is_ok() || find(&skills, &renaming.new).is_err() {
                continue;
            }
            self.change_desk(profile.id, |desk| {
                desk.follow_skill(renaming);
                Ok(())
            })
            .await?;
            self.let_tasks_follow_skill(profile.id, renaming).await?;
            self.change_agent(profile.id, |profile| {
                if let Some(slug) = &mut profile.state.last_chosen.skill {
                    renaming.apply_to_slug(slug);
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}
