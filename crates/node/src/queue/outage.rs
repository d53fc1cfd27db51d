//! When to go on after a provider's limit or outage. No IO.

use std::sync::LazyLock;

use chrono::{Datelike, Days, Month, NaiveDate, NaiveTime};
use chrono_tz::Tz;
use model::Millis;
use regex::Regex;

use super::calendar::{local, moment, zone_named};
use crate::store::Ending;

/// In a row, with no time of a reset. After that the queue pauses.
const MAX_OUTAGES: u32 = 12;
const FIRST_PAUSE: Millis = 15_000;
const LONGEST_PAUSE: Millis = 30 * 60_000;
const HOUR: Millis = 3_600_000;
/// A clock time is told without its seconds.
const MARGIN: Millis = 60_000;

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}

/// When a chat gets its prompt again.
#[derive(Debug, PartialEq)]
pub struct NextTry {
    pub time: Millis,
    /// How many outages in a row then lie behind it.
    pub outages: u32,
}

/// `None` if waiting cannot help, or has not helped for too long. A reset that the agent names is always waited for.
pub fn next_try(ending: &Ending, earlier_outages: u32, machine: Tz) -> Option<NextTry> {
    if !ending.is_outage {
        return None;
    }
    let time = match ending.resets_at.filter(|reset| *reset > ending.time) {
        Some(reset) => with_backoff(Some(reset), ending.time, earlier_outages),
        None if earlier_outages >= MAX_OUTAGES => return None,
        None => resume_at(&ending.failure.detail, ending.time, earlier_outages, machine),
    };
    // What fails after so long a wait is a new outage.
    let outages = if time - ending.time > LONGEST_PAUSE { 0 } else { earlier_outages + 1 };
    Some(NextTry { time, outages })
}

/// For a runtime that tells of the reset only in words, if at all. `message` is the runtime's, at `time`. One that
/// names no zone means the machine's.
pub fn resume_at(message: &str, time: Millis, earlier_outages: u32, machine: Tz) -> Millis {
    let told =
        wait_in(message).map(|wait| time + wait).or_else(|| Some(clock_time_in(message, time, machine)? + MARGIN));
    with_backoff(told.filter(|told| (time..time + 32 * 24 * HOUR).contains(told)), time, earlier_outages)
}

fn with_backoff(told: Option<Millis>, time: Millis, earlier_outages: u32) -> Millis {
    let backoff = LONGEST_PAUSE.min(FIRST_PAUSE << earlier_outages.min(20));
    match told {
        // A short wait that has not helped twice is not believed again.
        Some(told) if earlier_outages < 2 => told,
        told => told.unwrap_or(0).max(time + backoff),
    }
}

/// Gemini's "reset after 3h19m30s", OpenAI's "try again in 20s", and our own "asks to wait 90 s".
fn wait_in(message: &str) -> Option<Millis> {
    let spans =
        pattern!(r"(?i)(?:(?:resets?|retry|try again) (?:in|after)|asks to wait) ((?:\d+(?:\.\d+)? ?[a-z]+,? ?)+)");
    let wait = |span: regex::Captures| {
        let unit = match span[2].to_lowercase().as_str() {
            unit if unit == "ms" || unit.starts_with("milli") => 1,
            unit if unit.starts_with('s') => 1000,
            unit if unit.starts_with('m') => 60_000,
            unit if unit.starts_with('h') => HOUR,
            unit if unit.starts_with('d') => 24 * HOUR,
            _ => return None,
        };
        Some((span[1].parse::<f64>().ok()?.min(1e9) * unit as f64).ceil() as Millis)
    };
    pattern!(r"(?i)(\d+(?:\.\d+)?) ?([a-z]+)").captures_iter(&spans.captures(message)?[1]).take(8).map(wait).sum()
}

/// Claude's "resets 2:30pm (Pacific/Auckland)" and Codex's "Try again at Sep 30th, 2026 8:54 PM".
fn clock_time_in(message: &str, now: Millis, machine: Tz) -> Option<Millis> {
    let told = pattern!(
        r"(?i)(?:resets|reset at|try again at) (?:([a-z]{3,9}) (\d+)(?:st|nd|rd|th)?,? (?:\d{4},? )?(?:at )?)?(\d+)(?::(\d\d))? ?([ap])m(?: \(([^)]+)\))?"
    )
    .captures(message)?;
    let number = |group| told.get(group).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let hour = number(3)? % 12 + if told[5].eq_ignore_ascii_case("p") { 12 } else { 0 };
    let time = NaiveTime::from_hms_opt(hour, number(4).unwrap_or(0), 0)?;
    let zone = told.get(6).map_or(Some(machine), |name| zone_named(name.as_str()).ok())?;
    let today = local(now, zone).date_naive();
    let days = match told.get(1) {
        Some(month) => {
            let (month, day) = (month.as_str().parse::<Month>().ok()?.number_from_month(), number(2)?);
            [0, 1].map(|years| NaiveDate::from_ymd_opt(today.year() + years, month, day))
        }
        None => [0, 1].map(|days| Some(today + Days::new(days))),
    };
    // A reset that was due a few minutes ago is late, and not tomorrow's.
    days.into_iter().flatten().map(|day| moment(day, time, zone)).find(|reset| *reset > now - HOUR / 4)
}
