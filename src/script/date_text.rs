//! Dates as people write them.

use jiff::ZonedDateTime;
use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::{DateTimeParser, Pieces};
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;

use crate::data::error::{Context, Error, Kind, Result};

/// For the text in lower case, with its marks as spaces.
#[rustfmt::skip]
const DAYS: [&str; 7] = [
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y", "%d %b %Y", "%b %d %Y",
];
const TIMES: [&str; 7] = [
    "",
    " %H:%M",
    " %H:%M:%S",
    " %I:%M %p",
    " %I:%M%p",
    " %I:%M:%S %p",
    " %I %p",
];

pub fn zone(name: &str) -> Result<TimeZone> {
    let zone = DateTimeParser::new().parse_time_zone(name);
    zone.map_err(|_| {
        Error::new(Kind::Script, format!("{name:?} is no time zone"))
            .with_hint("write one such as \"Europe/Berlin\", \"UTC\" or \"+05:30\"")
    })
}

/// `zone` is for a text that has none of its own.
pub fn read(text: &str, format: Option<&str>, zone: Option<TimeZone>) -> Result<ZonedDateTime> {
    let zone = zone.unwrap_or(TimeZone::UTC);
    if let Some(format) = format {
        let parsed = strtime::parse(format, text).and_then(|parts| placed(&parts, zone));
        return parsed.context(Kind::Script, || {
            format!("{text:?} is not a date of the form {format:?}")
        });
    }
    if let Some(moment) = standard(text, &zone) {
        return Ok(moment);
    }
    let plain = plain(text);
    let formats = DAYS
        .iter()
        .flat_map(|day| TIMES.map(|time| format!("{day}{time}")));
    let readings =
        formats.flat_map(|format| placed(&strtime::parse(format, &plain)?, zone.clone()));
    // A year of two digits could be the day, or of any century.
    let mut readings = Vec::from_iter(readings.filter(|moment| moment.year() >= 1000));
    readings.dedup();
    let message = match &readings[..] {
        [only] => return Ok(only.clone()),
        [] => format!("cannot read {text:?} as a date"),
        [one, other, ..] => format!("{text:?} could be {} or {}", one.date(), other.date()),
    };
    Err(Error::new(Kind::Script, message)
        .with_hint("give its `format`, such as #{ format: \"%d/%m/%Y\" }"))
}

fn standard(text: &str, zone: &TimeZone) -> Option<ZonedDateTime> {
    let iso = || {
        let pieces = Pieces::parse(text).ok()?;
        let zone = pieces
            .to_numeric_offset()
            .map_or(zone.clone(), TimeZone::fixed);
        let moment = Date::to_datetime(pieces.date(), pieces.time().unwrap_or(Time::midnight()));
        moment.to_zoned_datetime(zone).ok()
    };
    (text.parse().ok())
        .or_else(iso)
        .or_else(|| rfc2822::parse(text).ok())
}

fn placed(parts: &BrokenDownTime, zone: TimeZone) -> Result<ZonedDateTime, jiff::Error> {
    match parts.offset().is_some()
        || parts.iana_time_zone().is_some()
        || parts.timestamp().is_some()
    {
        true => parts.to_zoned_datetime(),
        false => parts.to_datetime()?.to_zoned_datetime(zone),
    }
}

/// "Friday, Sept. 4th, 2026" is "sep 4 2026".
fn plain(text: &str) -> String {
    const WEEKDAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    let lower = text.to_lowercase();
    let words = lower
        .split([' ', ',', '.', '/', '-', '\u{a0}'])
        .filter(|word| {
            let is_weekday = WEEKDAYS.iter().any(|day| word.starts_with(day));
            !(is_weekday || matches!(*word, "" | "of" | "the" | "at"))
        });
    let words = words.map(|word| {
        let endings = ["st", "nd", "rd", "th"].iter();
        let mut numbers = endings.filter_map(|ending| word.strip_suffix(ending));
        let number = numbers.find(|number| number.parse::<u8>().is_ok());
        number.unwrap_or(if word == "sept" { "sep" } else { word })
    });
    Vec::from_iter(words).join(" ")
}
