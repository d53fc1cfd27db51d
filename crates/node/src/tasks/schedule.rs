//! When a task is due. No IO.

use chrono_tz::Tz;
use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use model::{
    Millis,
    error::{AppError, AppResult, MAX_NAME_CHARS},
    text::one_line,
};

use crate::queue::{local, zone_named};

/// Missed slots are counted up to this many.
const MAX_COUNTED: usize = 100_000;

/// A clock that goes back by more than this was wrong, and what ran under it does not count.
const LARGEST_ADJUSTMENT: Millis = 3_600_000;

/// Whether the slot that ran last lies so far ahead that the clock must have been corrected since.
pub fn was_clock_corrected(done: Millis, now: Millis) -> bool {
    done - now > LARGEST_ADJUSTMENT
}

pub struct Schedule {
    cron: Cron,
    zone: Tz,
}

impl Schedule {
    /// As in cron, a time of day comes once when the clocks go back, and right after the gap when they skip it.
    pub fn new(cron: &str, timezone: &str, machine: Tz) -> AppResult<Self> {
        let typed = one_line(cron, MAX_NAME_CHARS);
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(&typed).map_err(|_| AppError::BadCron(typed))?;
        Ok(Self { cron, zone: if timezone.trim().is_empty() { machine } else { zone_named(timezone)? } })
    }

    pub fn after(&self, time: Millis) -> impl Iterator<Item = Millis> {
        self.cron.iter_after(local(time - time % 1000, self.zone)).map(|slot| slot.timestamp_millis())
    }

    /// The last slot after `done` that has come, and how many came before it.
    pub fn due(&self, done: Millis, now: Millis) -> Option<(Millis, u64)> {
        let (missed, slot) =
            self.after(done).take_while(|slot| *slot <= now).take(MAX_COUNTED + 1).enumerate().last()?;
        let latest = || self.cron.find_previous_occurrence(&local(now - now % 1000, self.zone), true).ok();
        Some((if missed < MAX_COUNTED { slot } else { latest()?.timestamp_millis() }, missed as u64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(time: &str) -> Millis {
        chrono::DateTime::parse_from_rfc3339(&format!("2026-{time}:00Z")).unwrap().timestamp_millis()
    }

    /// The slots that run when the clock is read at these times.
    fn runs(cron: &str, mut done: Millis, readings: impl Iterator<Item = Millis>) -> Vec<(Millis, u64)> {
        let schedule = Schedule::new(cron, "europe/berlin", Tz::UTC).unwrap();
        readings.filter_map(|now| schedule.due(done, now).inspect(|(slot, _)| done = *slot)).collect()
    }

    #[test]
    fn a_slot_runs_once_when_the_clocks_change() {
        let through = |from: &str| runs("30 2 * * *", at(from), (at(from)..).step_by(61_234).take(600));
        assert_eq!(through("03-28T22:00"), [(at("03-29T01:00"), 0)]);
        assert_eq!(through("10-24T22:00"), [(at("10-25T00:30"), 0)]);
        let set_back = ["05-01T10:00", "05-01T09:10", "05-01T10:00", "05-01T11:00"].map(at).into_iter();
        assert_eq!(runs("0 * * * *", at("05-01T09:30"), set_back), [(at("05-01T10:00"), 0), (at("05-01T11:00"), 0)]);
    }

    #[test]
    fn slots_that_were_missed_run_once_and_are_counted() {
        let back = [at("05-04T12:00"), at("05-04T12:01")].into_iter();
        assert_eq!(runs(" 0  9 * * * ", at("05-01T00:00"), back), [(at("05-04T07:00"), 3)]);
    }

    #[test]
    fn fuzzing_a_schedule_gives_only_later_times() {
        testkit::fuzz::cases(|fuzz| {
            let (cron, now) = (fuzz.text(&["*/5 9-17 1,15 * mon-fri", "@daily"]), 1_780_000_000_000);
            assert!(
                Schedule::new(&cron, "Europe/Berlin", Tz::UTC)
                    .iter()
                    .flat_map(|it| it.after(now).take(2))
                    .all(|time| time > now)
            );
        });
    }
}
