//! What a person picks for a chat: model, reasoning effort, mode and skill.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{entry::Failure, error::AppResult, text::checked_name};

/// `None` leaves it to the runtime, and for a skill means no skill.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Choices {
    pub model: Option<String>,
    pub effort: Option<String>,
    pub mode: Option<String>,
    pub skill: Option<String>,
}

/// A change of choices. `None` keeps one, and an empty string clears it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChoicePatch(pub Choices);

impl ChoicePatch {
    pub fn checked(Choices { model, effort, mode, skill }: Choices) -> AppResult<Self> {
        let check = |value: Option<String>| {
            value
                .map(|value| if value.trim().is_empty() { Ok(String::new()) } else { checked_name(&value) })
                .transpose()
        };
        Ok(Self(Choices { model: check(model)?, effort: check(effort)?, mode: check(mode)?, skill: check(skill)? }))
    }

    /// A later change wins.
    pub fn include(&mut self, new: Choices) {
        let old = std::mem::take(&mut self.0);
        self.0 = Choices {
            model: new.model.or(old.model),
            effort: new.effort.or(old.effort),
            mode: new.mode.or(old.mode),
            skill: new.skill.or(old.skill),
        };
    }

    pub fn is_empty(&self) -> bool {
        self.0 == Choices::default()
    }

    pub fn applied_to(&self, old: Choices) -> Choices {
        let pick = |new: &Option<String>, old| new.clone().or(old).filter(|value| !value.is_empty());
        let Self(new) = self;
        Choices {
            model: pick(&new.model, old.model),
            effort: pick(&new.effort, old.effort),
            mode: pick(&new.mode, old.mode),
            skill: pick(&new.skill, old.skill),
        }
    }
}

/// For a field where JSON's `null` clears the choice, as an empty string does.
pub fn null_clears<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Choice {
    pub id: String,
    pub name: String,
    pub description: String,
}

/// A runtime's own lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Catalogue {
    pub models: Vec<Choice>,
    pub efforts: Vec<Choice>,
    /// Where the runtime says that a model has efforts of its own.
    pub efforts_by_model: BTreeMap<String, Vec<Choice>>,
    pub modes: Vec<Choice>,
    pub commands: Vec<Choice>,
    /// What a session uses when nothing is chosen.
    pub usual: Choices,
}

impl Catalogue {
    /// The id under which the list has the model that a transcript names, such as `opus` for `claude-opus-5-5`.
    pub fn listed_as(&self, model: &str) -> Option<&str> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let is_date = |part: &str| part.len() == 8 && part.bytes().all(|it| it.is_ascii_digit());
        let undated = letters(model.rsplit_once('-').filter(|(_, last)| is_date(last)).map_or(model, |(rest, _)| rest));
        let is_named = |name: &str| name.contains(|c: char| c.is_ascii_digit()) && undated.ends_with(&letters(name));
        let by_id =
            self.models.iter().find(|it| it.id == model || it.id.split_once('/').is_some_and(|it| it.1 == model));
        let by_name = || self.models.iter().find(|it| is_named(&it.name));
        let by_description = || self.models.iter().find(|it| it.description.split(" · ").next().is_some_and(is_named));
        Some(&by_id.or_else(by_name).or_else(by_description)?.id)
    }

    pub fn efforts_of(&self, model: Option<&String>) -> &[Choice] {
        model.or(self.usual.model.as_ref()).and_then(|model| self.efforts_by_model.get(model)).unwrap_or(&self.efforts)
    }
}

/// All that can be picked for a chat of one agent in one folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Offer {
    #[serde(flatten)]
    pub catalogue: Catalogue,
    pub skills: Vec<Choice>,
    /// What the agent's next new chat starts with.
    pub defaults: Choices,
    /// The runtime is being asked for its lists.
    pub loading: bool,
    /// Why the runtime gave no lists.
    pub failure: Option<Failure>,
}

/// Finds a skill's `/slug` on the first line. Gives the skill, and the text without it.
pub fn take_skill_slug<'a>(text: &str, slugs: impl Iterator<Item = &'a str> + Clone) -> Option<(&'a str, String)> {
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let mut start = 0;
    for word in text.lines().next()?.split_inclusive(char::is_whitespace) {
        let typed = word.trim_end().strip_prefix('/').map(str::to_lowercase);
        if let Some(slug) = typed.and_then(|typed| slugs.clone().find(|slug| slug.to_lowercase() == typed)) {
            let (before, after) = (&text[..start], &text[start + word.len()..]);
            let rest =
                if after.starts_with('\n') { [before.trim_end(), after].concat() } else { [before, after].concat() };
            // An agent needs something to answer.
            return Some((slug, Some(rest.trim()).filter(|rest| !rest.is_empty()).unwrap_or(slug).to_owned()));
        }
        start += word.len();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transcripts_model_is_found_under_its_listed_name() {
        let listed = [("opus", "Opus 5.5", ""), ("haiku", "Haiku", "Haiku 4.5 · Fast"), ("local/gpt-5", "GPT-5", "")];
        let models =
            listed.map(|(id, name, about)| Choice { id: id.into(), name: name.into(), description: about.into() });
        let catalogue = Catalogue { models: models.into(), ..Catalogue::default() };
        let found = ["claude-opus-5-5", "claude-haiku-4-5-20251001", "gpt-5", "gpt-5-mini", "claude-opus-4-1"];
        assert_eq!(
            found.map(|it| catalogue.listed_as(it)),
            [Some("opus"), Some("haiku"), Some("local/gpt-5"), None, None]
        );
    }

    #[test]
    fn only_a_known_slug_on_the_first_line_is_taken() {
        let take = |text| take_skill_slug(text, ["deploy", "usr"].into_iter());
        for (text, rest) in [
            ("/deploy to staging", "to staging"),
            ("\u{feff}\n  /Deploy\nto staging", "to staging"),
            ("please /deploy now", "please now"),
            ("ship it /deploy\nthanks", "ship it\nthanks"),
            ("/deploy", "deploy"),
        ] {
            assert_eq!(take(text), Some(("deploy", rest.to_owned())), "{text}");
        }
        for text in ["/usr/bin is empty", "/deployed", "/unknown x", "first\n/deploy", "a/deploy", "deploy"] {
            assert_eq!(take(text), None, "{text}");
        }
    }
}
