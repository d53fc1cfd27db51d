//! Code as spans with a few short classes, which the style sheet colours for either theme.

use std::sync::LazyLock;

use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
    util::LinesWithEndings,
};

use super::markdown::escaped;

/// Larger or minified code is shown plain: the grammars can take seconds over it.
const MAX_BYTES: usize = 40 << 10;
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);
/// The first that matches wins, and an empty class leaves the text plain.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "hl-c"),
        ("string", "hl-s"),
        ("markup.inserted", "hl-s"),
        ("markup.deleted", "hl-k"),
        ("constant", "hl-n"),
        ("keyword.operator", ""),
        ("keyword", "hl-k"),
        ("storage", "hl-k"),
        ("entity.name.function", "hl-f"),
        ("support.function", "hl-f"),
        ("variable.function", "hl-f"),
        ("entity", "hl-t"),
        ("support", "hl-t"),
    ];
    classes.into_iter().filter_map(|(name, class)| Some((Scope::new(name).ok()?, class))).collect()
});

pub fn highlight(language: &str, code: &str) -> Option<String> {
    if language.is_empty() || code.len() > MAX_BYTES || code.lines().any(|line| line.len() > MAX_LINE_BYTES) {
        return None;
    }
    let language = if matches!(language, "shell" | "console") { "sh" } else { language };
    let (mut parser, mut scopes) = (ParseState::new(SYNTAXES.find_syntax_by_token(language)?), ScopeStack::new());
    let mut runs: Vec<(&str, String)> = Vec::new();
    for line in LinesWithEndings::from(code) {
        for (text, operation) in ScopeRegionIterator::new(&parser.parse_line(line, &SYNTAXES).ok()?, line) {
            scopes.apply(operation).ok()?;
            let class_of = |scope: &Scope| CLASSES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
            let class = scopes.as_slice().iter().rev().find_map(class_of).map_or("", |(_, class)| *class);
            match runs.last_mut() {
                Some((last, run)) if *last == class || text.is_empty() => *run += text,
                _ => runs.push((class, text.to_owned())),
            }
        }
    }
    let span = |(class, text): &(&str, String)| match *class {
        "" => escaped(text),
        _ => format!("<span class=\"{class}\">{}</span>", escaped(text)),
    };
    Some(runs.iter().map(span).collect())
}
