//! Dates and times as people write them. Without a zone they are the master's local time.

use chrono::{DateTime, Datelike, Local, NaiveDate, NaiveDateTime, TimeZone};
use serde_json::Value;

use crate::input::{self, Result};
use crate::invalid;

/// Unix milliseconds. A whole day runs from `start` up to `end`; for an instant the two are equal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub start: i64,
    pub end: i64,
}

pub fn parse(value: &Value) -> Result<Moment> {
    let text = input::text(value)?;
    let text = text.trim();
    let instant = |millis| Moment { start: millis, end: millis };
    let zoned = text.to_uppercase().replace(" UTC", "Z");
    for format in
        ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%dT%H:%M%#z", "%Y-%m-%d %H:%M%#z"]
    {
        if let Ok(time) = DateTime::parse_from_str(&zoned, format) {
            return Ok(instant(time.timestamp_millis()));
        }
    }
    for format in
        ["%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M"]
    {
        if let Ok(time) = NaiveDateTime::parse_from_str(&zoned, format) {
            return Ok(instant(local(time)));
        }
    }
    let day = day(text)?;
    Ok(Moment { start: local(day.into()), end: local(day.succ_opt().unwrap_or(day).into()) })
}

/// A date or time, or a length of time before `now`.
pub fn parse_since(value: &Value, now: i64) -> Result<i64> {
    match input::duration(value) {
        Ok(length) if input::integer(value).is_err() => Ok(now - length.as_millis() as i64),
        _ => parse(value)
            .map(|moment| moment.start)
            .map_err(|error| invalid!("{error}; or a length of time such as 2h")),
    }
}

/// The moment that a report is about: as [`parse_since`], but a day alone means its last moment, or now if that is today.
pub fn last_moment(value: &Value, now: i64) -> Result<i64> {
    let start = parse_since(value, now)?;
    if start > now {
        return Err(invalid!("{value} is in the future"));
    }
    Ok(parse(value).map_or(start, |moment| start.max(moment.end - 1).min(now)))
}

fn day(text: &str) -> Result<NaiveDate> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let bare = |word: &str| {
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            word.to_lowercase().trim_end_matches(['s', 't', 'n', 'r', 'd', 'h']).to_owned()
        } else {
            word.to_owned()
        }
    };
    let plain = words.map(bare).collect::<Vec<_>>().join(" ");
    let formats: &[&str] = if plain.len() == 8 && !plain.contains(' ') {
        &["%Y%m%d"]
    } else {
        &["%Y %m %d", "%Y %B %d", "%d %B %Y", "%B %d %Y", "%d %m %Y", "%m %d %Y"]
    };
    let readings = formats
        .iter()
        .filter(|_| plain.len() == 8 || plain.split(' ').count() == 3)
        .filter_map(|format| NaiveDate::parse_from_str(&plain, format).ok());
    let mut readings: Vec<_> = readings.filter(|day| (1970..=9999).contains(&day.year())).collect();
    readings.dedup();
    match readings[..] {
        [day] => Ok(day),
        [one, other, ..] => Err(invalid!("'{text}' could be {one} or {other}; write it as one of those")),
        [] => Err(invalid!("'{text}' is not a date; write it as 2027-01-31, or 2027-01-31 18:00")),
    }
}

/// An hour that a change of clocks skips is read as the one after it.
fn local(time: NaiveDateTime) -> i64 {
    let found = Local
        .from_local_datetime(&time)
        .earliest()
        .or_else(|| Local.from_local_datetime(&(time + chrono::TimeDelta::hours(1))).earliest());
    found.map_or(time.and_utc().timestamp_millis(), |time| time.timestamp_millis())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_of_a_day_is_that_day() {
        let clean = parse(&json!("2027-01-31")).unwrap();
        for text in [
            "2027/1/31",
            "2027.01.31",
            "31 Jan 2027",
            "31-JAN-2027",
            "January 31st, 2027",
            "31/01/2027",
            "1/31/2027",
            " 20270131\r",
        ] {
            assert_eq!(parse(&json!(text)), Ok(clean), "{text}");
        }
        assert_eq!(parse(&json!(20270131)), Ok(clean));
    }

    #[test]
    fn an_instant_keeps_its_zone() {
        for text in [
            "2027-01-31T12:00:00Z",
            "2027-01-31 13:00:00+01:00",
            "2027-01-31 12:00 utc",
            "2027-01-31t07:00-05:00",
        ] {
            assert_eq!(
                parse(&json!(text)),
                Ok(Moment { start: 1_801_396_800_000, end: 1_801_396_800_000 }),
                "{text}"
            );
        }
    }

    #[test]
    fn the_last_moment_is_of_a_day_or_a_length_of_time_ago_and_never_ahead() {
        let day = parse(&json!("2027-01-31")).unwrap();
        let later = day.end + 5;
        assert_eq!(last_moment(&json!("30d"), later), Ok(later - 30 * 86_400_000));
        assert_eq!(last_moment(&json!("2027-01-31"), later), Ok(day.end - 1));
        assert_eq!(last_moment(&json!(20270131), day.start + 5), Ok(day.start + 5));
        assert!(last_moment(&json!("2027-01-31"), day.start - 1).unwrap_err().0.contains("future"));
    }

    #[test]
    fn what_is_ambiguous_or_no_date_is_refused() {
        assert_eq!(
            parse(&json!("01/02/2027")).unwrap_err().0,
            "'01/02/2027' could be 2027-02-01 or 2027-01-02; write it as one of those"
        );
        for text in ["31/01/27", "2027-02-30", "never", "2027", "2027-01", ""] {
            assert!(parse(&json!(text)).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_spelling_is_read_as_another_day(days in 730_000..760_000i32, format in 0usize..5) {
            let day = NaiveDate::from_num_days_from_ce_opt(days).unwrap();
            let text = day.format(["%d/%m/%Y", "%m/%d/%Y", "%-d %b %Y", "%B %-d, %Y", "%Y%m%d"][format]).to_string();
            match parse(&json!(text)) {
                Ok(moment) => prop_assert_eq!(Ok(moment), parse(&json!(day.to_string()))),
                Err(_) => prop_assert!(format < 2 && day.day() <= 12 && day.day() != day.month()),
            }
        }
    }
}
