//! Whether a run goes on after its script, and what it then shows of the output.

use std::ops::Range;

use model::{
    error::{AppError, AppResult},
    task::Condition,
    text::without_middle,
};
use regex::{Regex, RegexBuilder};

/// Of a long line, this much is kept on each side of where a match begins.
const AROUND_MATCH: usize = 500;

pub fn pattern(text: &str) -> AppResult<Regex> {
    RegexBuilder::new(text).multi_line(true).build().map_err(|error| AppError::BadPattern(error.to_string()))
}

/// With no condition it goes on, unless it has nothing to tell: no prompt, no output and no failure.
pub fn holds(condition: &Condition, output: &str, exit_code: Option<i32>, has_changed: bool, has_prompt: bool) -> bool {
    if *condition == Condition::default() {
        return has_prompt || !output.trim().is_empty() || exit_code != Some(0);
    }
    condition.output_contains.as_ref().is_none_or(|text| output.contains(text))
        && condition.output_lacks.as_ref().is_none_or(|text| !output.contains(text))
        && condition.output_matches.as_ref().is_none_or(|text| pattern(text).is_ok_and(|it| it.is_match(output)))
        && (has_changed || !condition.output_changed)
        && condition.exit_code.is_none_or(|code| exit_code == Some(code))
        && condition.exit_code_not.is_none_or(|code| exit_code != Some(code))
}

/// About `limit` bytes of the output: its start, its end, and between them the first lines that met the condition.
pub fn excerpt(condition: &Condition, output: &str, limit: usize) -> String {
    if output.len() <= limit {
        return output.to_owned();
    }
    let share = limit / 3;
    let mut kept = Vec::new();
    if let Some(text) = &condition.output_contains {
        kept.extend(lines_at(output, output.match_indices(text).map(|(start, _)| start), share / 2));
    }
    if let Some(Ok(pattern)) = condition.output_matches.as_deref().map(pattern) {
        kept.extend(lines_at(output, pattern.find_iter(output).map(|found| found.start()), share / 2));
    }
    if kept.is_empty() {
        return without_middle(output, limit);
    }
    kept.push(0..output.floor_char_boundary(share));
    kept.push(output.ceil_char_boundary(output.len() - share)..output.len());
    kept.sort_by_key(|part| part.start);

    let mut excerpt = String::new();
    let mut done = 0;
    for part in kept {
        if part.start > done {
            excerpt += &format!("\n[… {} bytes left out …]\n", part.start - done);
        }
        excerpt += &output[part.start.max(done)..part.end.max(done)];
        done = done.max(part.end);
    }
    excerpt
}

/// The lines that hold these places, for as long as there is `room`.
fn lines_at(output: &str, places: impl Iterator<Item = usize>, mut room: usize) -> Vec<Range<usize>> {
    /// For the note that stands between two lines.
    const NOTE_BYTES: usize = 40;
    let mut lines: Vec<Range<usize>> = Vec::new();
    for place in places {
        if lines.last().is_some_and(|last| last.contains(&place)) {
            continue;
        }
        let earliest = output.floor_char_boundary(place.saturating_sub(AROUND_MATCH));
        let latest = output.ceil_char_boundary(place + AROUND_MATCH);
        let start = output[earliest..place].rfind('\n').map_or(earliest, |end| earliest + end + 1);
        let end = output[place..latest].find('\n').map_or(latest, |end| place + end + 1);
        let Some(left) = room.checked_sub(end - start + NOTE_BYTES) else { break };
        room = left;
        lines.push(start..end);
    }
    lines
}
