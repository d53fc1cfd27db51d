//! What a person's query asks for, and where a text has it. No input is a syntax error.

use super::words::{Words, fold, spans};

const MAX_WORDS: usize = 64;
const MIN_PREFIX_CHARS: usize = 3;
const SNIPPET_BEFORE: usize = 40;
const SNIPPET_BYTES: usize = 260;

#[derive(Clone, Debug)]
pub struct Wanted {
    /// All must occur. Words in quotes, or joined as in `foo-bar`, make one phrase.
    pub phrases: Vec<Vec<String>>,
    /// The last word may still be being typed.
    pub prefix: Option<String>,
}

impl Wanted {
    pub fn parse(query: &str) -> Self {
        let mut words = Words::default();
        let mut phrases: Vec<Vec<String>> = Vec::new();
        for (index, part) in query.split(['"', '«', '»', '“', '”']).enumerate() {
            let pieces: Vec<&str> = if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() };
            for piece in pieces {
                phrases.push(spans(piece).take(MAX_WORDS).map(|span| words.term(&piece[span]).to_owned()).collect());
            }
        }
        phrases.retain(|phrase| !phrase.is_empty());
        phrases.truncate(MAX_WORDS);
        let last = spans(query).last().filter(|span| span.end == query.len()).map(|span| &query[span]);
        let open_ended = last
            .filter(|word| word.chars().count() >= MIN_PREFIX_CHARS && phrases.last().is_some_and(|it| it.len() == 1));
        let prefix = open_ended.map(|word| {
            let mut prefix = String::new();
            fold(word, &mut prefix);
            prefix
        });
        Self { phrases, prefix }
    }

    /// A line of the text from just before the first match, and the matches in it.
    pub fn snippet(&self, text: &str, words: &mut Words) -> (String, Vec<[u32; 2]>) {
        let mut matches = |text: &str, span: &std::ops::Range<usize>| {
            let term = words.term(&text[span.clone()]);
            self.phrases.iter().flatten().any(|word| word == term)
                || self.prefix.as_ref().is_some_and(|it| term.starts_with(it))
        };
        let first = spans(text).find(|span| matches(text, span)).map_or(0, |span| span.start);
        let before = text.floor_char_boundary(first.saturating_sub(SNIPPET_BEFORE));
        let start = if before == 0 { 0 } else { text[before..first].find(' ').map_or(before, |space| before + space) };
        let end = text.floor_char_boundary(start + SNIPPET_BYTES);
        let line = model::text::one_line(&text[start..end], SNIPPET_BYTES);
        let line = format!("{}{line}{}", if start > 0 { "…" } else { "" }, if end < text.len() { "…" } else { "" });
        let marks =
            spans(&line).filter(|span| matches(&line, span)).map(|span| [span.start as u32, span.end as u32]).collect();
        (line, marks)
    }
}
