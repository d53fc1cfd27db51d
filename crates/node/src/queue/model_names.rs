//! The names by which a peak window may know one model. No IO.

use std::sync::LazyLock;

use model::choice::Choice;
use regex::Regex;

/// A family of Claude with its version, as in `opus`, "Opus 5.5" and `claude-opus-5-5`. A date is no part of a version.
static CLAUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(opus|sonnet|haiku|fable)\b(?:[ -](\d{1,2})\b(?:[.-](\d{1,2})\b)?)?").expect("a valid pattern")
});

/// `model` itself, its aliases and the real models behind it, in lower case.
///
/// ACP does not say what an alias stands for, so this reads the runtime's list. Claude describes `default` by the name
/// of another entry and `opus` by its version, and Gemini describes `auto` by the ids that it picks from.
pub fn names_of(model: &str, listed: &[Choice]) -> Vec<String> {
    let id = model.to_lowercase();
    // `opus[1m]` is the same model with a larger context.
    let bare = id.split('[').next().unwrap_or_default().to_owned();
    let mut texts = vec![bare.clone()];
    let mut names = vec![id, bare.clone()];
    if let Some(choice) = listed.iter().find(|choice| choice.id.eq_ignore_ascii_case(model)) {
        texts.push(choice.name.to_lowercase());
        // The description of a real model may compare it with others.
        if bare.starts_with("auto") || !looks_like_an_id(&bare) {
            texts.push(identity_in(&choice.description));
            let meant = listed.iter().filter(|other| other.name.split(' ').next() == Some(&choice.description));
            texts.extend(meant.flat_map(|other| [other.name.to_lowercase(), identity_in(&other.description)]));
        }
    }
    for text in &texts {
        let words = text.split([' ', ',', '(', ')', '[']).map(|word| word.trim_end_matches('.'));
        names.extend(words.filter(|word| looks_like_an_id(word)).map(str::to_owned));
        for found in CLAUDE.captures_iter(text) {
            let parts: Vec<_> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
            names.push(found[1].to_owned());
            names.push(format!("claude-{}", parts.join("-")));
        }
    }
    names
}

/// Claude's descriptions begin with the model, and go on to praise it after a dot.
fn identity_in(description: &str) -> String {
    description.split('·').next().unwrap_or_default().to_lowercase()
}

fn looks_like_an_id(word: &str) -> bool {
    word.contains('-') && word.contains(|c: char| c.is_ascii_digit())
}
