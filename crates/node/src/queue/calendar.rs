//! Peak windows and budget periods, by the wall clock of a time zone. No IO.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use model::{
    Millis,
    autosend::PeakWindow,
    error::{AppError, AppResult},
    mistake::Mistake,
};

const MINUTE: Millis = 60_000;
const WEEK: Millis = 7 * 24 * 60 * MINUTE;

pub fn zone_named(name: &str) -> AppResult<Tz> {
    Tz::from_str_insensitive(name.trim()).map_err(|_| AppError::BadTimezone(name.to_owned()))
}

pub fn machine_zone(tz_variable: Option<String>) -> Tz {
    let name = tz_variable.or_else(|| iana_time_zone::get_timezone().ok());
    name.and_then(|name| zone_named(name.trim_start_matches(':')).ok()).unwrap_or(Tz::UTC)
}

pub fn local(time: Millis, zone: Tz) -> DateTime<Tz> {
    DateTime::from_timestamp_millis(time).unwrap_or_default().with_timezone(&zone)
}

/// A time that a clock change skips is taken as the first after the gap.
pub fn moment(date: NaiveDate, time: NaiveTime, zone: Tz) -> Millis {
    let later = (0..=96).map(|quarters| date.and_time(time) + TimeDelta::minutes(15 * quarters));
    later.filter_map(|wall| zone.from_local_datetime(&wall).earliest()).next().map_or(0, |it| it.timestamp_millis())
}

/// Its start, and the start of the next.
pub fn day_around(now: Millis, zone: Tz) -> (Millis, Millis) {
    let today = local(now, zone).date_naive();
    [today, today + Days::new(1)].map(|day| moment(day, NaiveTime::MIN, zone)).into()
}

pub fn month_around(now: Millis, zone: Tz) -> (Millis, Millis) {
    let today = local(now, zone).date_naive();
    let first = today - Days::new(today.day0().into());
    [first, first + Months::new(1)].map(|day| moment(day, NaiveTime::MIN, zone)).into()
}

pub struct Window {
    pattern: String,
    weekdays: Vec<u32>,
    from: NaiveTime,
    to: NaiveTime,
    zone: Tz,
}

impl Window {
    pub fn of(window: &PeakWindow) -> AppResult<Self> {
        let time = |text: &str| {
            NaiveTime::parse_from_str(&text.trim().replace("24:00", "00:00"), "%H:%M")
                .map_err(|_| Mistake::BadTime.error_with(text))
        };
        if window.model.trim().is_empty() || window.weekdays.iter().any(|day| !(1..=7).contains(day)) {
            return Err(Mistake::BadPeakWindow.error());
        }
        Ok(Self {
            pattern: window.model.trim().to_lowercase(),
            weekdays: window.weekdays.clone(),
            from: time(&window.from)?,
            to: time(&window.to)?,
            zone: zone_named(&window.timezone)?,
        })
    }

    /// As the API gives it back.
    pub fn tidied(window: &PeakWindow) -> AppResult<PeakWindow> {
        let Self { weekdays, from, to, zone, .. } = Self::of(window)?;
        let (from, to) = (from.format("%H:%M").to_string(), to.format("%H:%M").to_string());
        Ok(PeakWindow { model: window.model.trim().to_owned(), weekdays, from, to, timezone: zone.name().into() })
    }

    /// Gateways put a vendor before the name, and a runtime's list leaves out the date that ends a real id.
    pub fn covers(&self, model: &str) -> bool {
        let model = model.to_lowercase();
        let without_vendor = model.rsplit('/').next().unwrap_or_default();
        let dated = self.pattern.rsplit_once('-').filter(|(_, end)| end.len() == 8 && end.parse::<u32>().is_ok());
        fits(&model, &self.pattern)
            || fits(without_vendor, &self.pattern)
            || dated.is_some_and(|(undated, _)| undated == without_vendor)
    }

    fn holds(&self, time: Millis) -> bool {
        let wall = local(time, self.zone);
        let begins_on = |day: chrono::Weekday| self.weekdays.contains(&day.number_from_monday());
        let (has_begun, is_before_end) = (begins_on(wall.weekday()) && wall.time() >= self.from, wall.time() < self.to);
        if self.from < self.to {
            has_begun && is_before_end
        } else {
            has_begun || (begins_on(wall.weekday().pred()) && is_before_end)
        }
    }
}

fn fits(name: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return name == pattern };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inside = name.strip_prefix(start).and_then(|name| name.strip_suffix(end));
    inside.is_some_and(|name| middle.split('*').try_fold(name, |name, part| Some(name.split_once(part)?.1)).is_some())
}

/// `None` outside the windows. Inside, the end of the peak, unless the windows leave no gap.
pub fn peak_until(windows: &[&Window], now: Millis) -> Option<Option<Millis>> {
    let is_peak = |time: &Millis| windows.iter().any(|window| window.holds(*time));
    let mut minutes = (now - now % MINUTE..now + WEEK).step_by(MINUTE as usize);
    is_peak(&now).then(|| minutes.find(|time| !is_peak(time)))
}
