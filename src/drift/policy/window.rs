//! A weekly span of time in which mending is allowed.

use std::fmt;

use chrono::{DateTime, Datelike, Local, NaiveTime, Timelike, Weekday};
use serde_json::{Value, json};

use crate::input::{self, Fields, Result};
use crate::invalid;

const DAY: u32 = 24 * 60;

#[derive(Clone, Debug, PartialEq)]
pub struct Window {
    /// The days on which it opens, from Monday.
    days: [bool; 7],
    /// Minutes after midnight. An end before the start is on the next day.
    start: u32,
    end: u32,
    /// With its name. `None` is the master's.
    zone: Option<(String, tz::TimeZone)>,
}

impl Window {
    /// `{days, start, end, timezone}`, or text such as `mon-fri 22:00-04:00`.
    pub fn parse(value: &Value) -> Result<Self> {
        if let Some(text) = value.as_str() {
            let (days, hours) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
            let (start, end) = if hours.is_empty() {
                ("0", "24")
            } else {
                hours.split_once(['-', '–']).unwrap_or((hours, ""))
            };
            let days = Some(days.trim()).filter(|days| !days.is_empty() || hours.is_empty());
            return Self::parse(&json!({"days": days, "start": start, "end": end}));
        }
        let fields = Fields::of(value, &["days", "start", "end", "timezone"], "a key of a window")?;
        let (start, end) = (fields.need("start", minutes)? % DAY, fields.need("end", minutes)?);
        if start == end {
            return Err(invalid!(
                "it starts and ends at the same time; for a whole day write 00:00 and 24:00"
            ));
        }
        Ok(Self {
            days: fields.get("days", days)?.unwrap_or([true; 7]),
            start,
            end,
            zone: fields.get("timezone", |name| Ok((input::text(name)?.trim().into(), zone(name)?)))?,
        })
    }

    /// `now` is in Unix milliseconds.
    pub fn is_open(&self, now: i64) -> bool {
        let utc = DateTime::from_timestamp_millis(now).unwrap_or_default();
        let time = match self.zone.as_ref().map(|(_, zone)| zone.find_local_time_type(utc.timestamp())) {
            None => utc.with_timezone(&Local).naive_local(),
            Some(Ok(kind)) => utc.naive_utc() + chrono::TimeDelta::seconds(kind.ut_offset().into()),
            Some(Err(_)) => return false,
        };
        let (minute, opens_on) =
            (time.hour() * 60 + time.minute(), |day: Weekday| self.days[day.num_days_from_monday() as usize]);
        if self.start < self.end {
            return opens_on(time.weekday()) && (self.start..self.end).contains(&minute);
        }
        (opens_on(time.weekday()) && minute >= self.start)
            || (opens_on(time.weekday().pred()) && minute < self.end)
    }
}

impl fmt::Display for Window {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let names = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].into_iter().zip(self.days);
        let days: Vec<_> = names.filter(|(_, opens)| *opens).map(|(name, _)| name).collect();
        let [start, end] =
            [self.start, self.end].map(|minute| format!("{:02}:{:02}", minute / 60, minute % 60));
        write!(out, "{} {start}-{end}", days.join(","))?;
        self.zone.iter().try_for_each(|(name, _)| write!(out, " {name}"))
    }
}

fn minutes(value: &Value) -> Result<u32> {
    if let Ok(hour) = input::integer_in(value, 0..=24) {
        return Ok(hour as u32 * 60);
    }
    if value.is_number() {
        return Err(invalid!(
            "YAML reads an unquoted time such as 22:00 as a number (here {value}); put it in quotes"
        ));
    }
    let mut text = input::text(value)?.to_uppercase().replace(' ', "").replace('.', ":");
    if text == "24:00" {
        return Ok(DAY);
    }
    if !text.contains(':') {
        text = text.replace("AM", ":00AM").replace("PM", ":00PM");
    }
    let time = ["%H:%M", "%H:%M:%S", "%I:%M%p"]
        .into_iter()
        .find_map(|format| NaiveTime::parse_from_str(&text, format).ok());
    time.map(|time| time.hour() * 60 + time.minute())
        .ok_or_else(|| invalid!("{value} is not a time of day such as \"22:00\""))
}

fn days(value: &Value) -> Result<[bool; 7]> {
    let mut days = [false; 7];
    for item in input::list(value)? {
        let span = match item.to_lowercase().trim_end_matches('s') {
            "daily" | "all" | "*" => "mon-sun".into(),
            "weekday" => "mon-fri".into(),
            "weekend" => "sat-sun".into(),
            other => other.to_owned(),
        };
        let day = |name: &str| {
            name.trim()
                .parse::<Weekday>()
                .map_err(|_| invalid!("'{item}' is not a day such as mon, or days such as mon-fri"))
        };
        let (first, last) = span.split_once(['-', '–']).unwrap_or((&span, &span));
        let (first, last) = (day(first)?, day(last)?);
        (0..=last.days_since(first))
            .for_each(|offset| days[(first.num_days_from_monday() + offset) as usize % 7] = true);
    }
    Some(days).filter(|days| days.contains(&true)).ok_or_else(|| invalid!("no day is given"))
}

fn zone(value: &Value) -> Result<tz::TimeZone> {
    let name = input::text(value)?;
    let name = name.trim();
    if name.eq_ignore_ascii_case("utc") {
        return Ok(tz::TimeZone::utc());
    }
    // Only names: in a POSIX rule such as UTC+1 the sign means the opposite of what people expect.
    let is_name = name.contains('/') && !name.starts_with('/') && !name.contains('.');
    let zone = is_name.then(|| tz::TimeZone::from_posix_tz(name).ok()).flatten();
    zone.ok_or_else(|| {
        invalid!("'{name}' is not a time zone of this machine; write UTC, or a name such as Europe/Berlin")
    })
}
