//! When a schedule ticks. Times are milliseconds since the Unix epoch, and no clock is read here.

use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// Of the ticks that one stretch of downtime has missed, the latest so many are recorded.
const MOST_MISSED: usize = 1000;

pub struct Schedule {
    /// As it was written, which tells an edited schedule from the one before.
    pub text: String,
    rule: Rule,
    zone: TimeZone,
}

enum Rule {
    Cron(Box<Cron>),
    /// Each multiple of so many milliseconds, so that a restart moves no tick.
    Every(i64),
}

impl Schedule {
    /// With no `zone`, it goes by this machine's.
    pub fn cron(pattern: &str, zone: Option<&str>) -> Result<Self, String> {
        // What runs in every hour goes by the time that passes, and all else by the wall clock.
        let fields = Vec::from_iter(pattern.split_whitespace());
        let is_hourly = matches!(
            fields[..],
            ["@hourly"] | [_, "*", _, _, _] | [_, _, "*", _, _, _, ..]
        );
        let parser = CronParser::builder().fixed_time_rule(match is_hourly {
            true => FixedTimeRule::SingleValue,
            false => FixedTimeRule::All,
        });
        let cron = (parser.build().parse(pattern))
            .map_err(|cause| format!("{pattern:?} is no cron expression: {cause}"))?;
        let named = |name| {
            TimeZone::get(name)
                .map_err(|_| format!("{name:?} is no time zone, as \"Europe/Oslo\" is"))
        };
        Ok(Self {
            text: format!("{pattern} {}", zone.unwrap_or_default()),
            rule: Rule::Cron(Box::new(cron)),
            zone: zone.map_or_else(|| Ok(TimeZone::system()), named)?,
        })
    }

    pub fn every(interval: &str) -> Result<Self, String> {
        let is_whole = |length: &Duration| length.subsec_nanos() == 0 && !length.is_zero();
        let length = humantime::parse_duration(interval).ok().filter(is_whole);
        let length = length.and_then(|length| i64::try_from(length.as_millis()).ok());
        let length = length.ok_or_else(|| {
            format!("{interval:?} is no interval of whole seconds, as \"15 minutes\" is")
        })?;
        Ok(Self {
            text: format!("every {length}"),
            rule: Rule::Every(length),
            zone: TimeZone::UTC,
        })
    }

    pub fn after(&self, time: i64) -> Option<i64> {
        let next = match &self.rule {
            Rule::Every(length) => (time - time.rem_euclid(*length)).checked_add(*length)?,
            Rule::Cron(cron) => {
                let next = cron.find_next_occurrence(&self.zoned(time)?, false);
                next.ok()?.timestamp().as_millisecond()
            }
        };
        self.zoned(next).map(|_| next)
    }

    fn at_or_before(&self, time: i64) -> Option<i64> {
        match &self.rule {
            Rule::Every(length) => Some(time - time.rem_euclid(*length)),
            Rule::Cron(cron) => {
                let last = cron.find_previous_occurrence(&self.zoned(time)?, true);
                Some(last.ok()?.timestamp().as_millisecond())
            }
        }
    }

    /// The ticks after `last` and up to `now`, oldest first.
    pub fn between(&self, last: i64, now: i64) -> Vec<i64> {
        let backwards =
            std::iter::successors(self.at_or_before(now), |tick| self.at_or_before(tick - 1));
        let mut ticks = Vec::from_iter(
            backwards
                .take_while(|tick| *tick > last)
                .take(MOST_MISSED + 1),
        );
        ticks.reverse();
        ticks
    }

    /// Such as `2027-01-04T06:00:00+01:00`.
    pub fn describe(&self, time: i64) -> String {
        let written = |time: ZonedDateTime| time.strftime("%Y-%m-%dT%H:%M:%S%:z").to_string();
        self.zoned(time).map(written).unwrap_or_default()
    }

    /// To the second.
    fn zoned(&self, time: i64) -> Option<ZonedDateTime> {
        let time = Timestamp::from_second(time.div_euclid(1000)).ok()?;
        Some(time.to_zoned_datetime(self.zone.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 24 * 3_600_000;

    fn at(text: &str) -> i64 {
        text.parse::<Timestamp>().unwrap().as_millisecond()
    }

    fn ticks(schedule: &Schedule, from: i64) -> impl Iterator<Item = i64> {
        std::iter::successors(schedule.after(from), |tick| schedule.after(*tick))
    }

    fn next_three(pattern: &str, from: &str) -> Vec<String> {
        let schedule = Schedule::cron(pattern, Some("Europe/Oslo")).unwrap();
        let times = ticks(&schedule, at(from)).take(3);
        Vec::from_iter(times.map(|tick| schedule.describe(tick)[8..].replace(":00+", "+")))
    }

    #[test]
    fn a_time_in_a_gap_runs_just_after_it() {
        for pattern in ["30 2 * * *", "15,45 2 * * *", "*/20 2 * * *"] {
            let times = next_three(pattern, "2027-03-27T12:00:00Z");
            assert_eq!(times[0], "28T03:00+02:00", "{pattern}");
            assert!(times[1].starts_with("29T02:"), "{pattern}: {times:?}");
        }
    }

    #[test]
    fn a_time_in_a_repeated_hour_runs_once() {
        let from = "2027-10-30T23:50:00Z";
        assert_eq!(
            next_three("30 2 * * *", from)[..2],
            ["31T02:30+02:00", "01T02:30+01:00"]
        );
        assert_eq!(
            next_three("0 */2 * * *", from)[..2],
            ["31T02:00+02:00", "31T04:00+01:00"]
        );
        assert_eq!(
            next_three("0 1-3 * * *", from)[..2],
            ["31T02:00+02:00", "31T03:00+01:00"]
        );
    }

    #[test]
    fn what_runs_in_every_hour_keeps_its_pace() {
        for pattern in ["0 * * * *", "0 0 * * * *", "@hourly"] {
            let times = next_three(pattern, "2027-10-30T23:50:00Z");
            assert_eq!(
                times,
                ["31T02:00+02:00", "31T02:00+01:00", "31T03:00+01:00"]
            );
        }
    }

    #[test]
    fn looking_back_finds_the_ticks_that_waiting_would_have_met() {
        let mut random = fastrand::Rng::with_seed(1);
        let changes = [
            ("Europe/Oslo", "2027-03-26"),
            ("Europe/Oslo", "2027-10-29"),
            ("America/Santiago", "2027-09-03"),
            ("Australia/Lord_Howe", "2027-04-02"),
        ];
        for (zone, day) in changes {
            for pattern in [
                "30 2 * * *",
                "0 0 * * *",
                "*/20 * * * *",
                "15,45 0-3 * * *",
                "0 */2 * * *",
            ] {
                let schedule = Schedule::cron(pattern, Some(zone)).unwrap();
                let start = at(&format!("{day}T00:00:00Z"));
                let (mut last, mut found) = (start, Vec::new());
                while last < start + 4 * DAY {
                    let now = last + random.i64(1..DAY / 24);
                    found.extend(schedule.between(last, now));
                    last = now;
                }
                let met = ticks(&schedule, start).take_while(|tick| *tick <= last);
                assert_eq!(found, Vec::from_iter(met), "{pattern} in {zone}");
            }
        }
    }
}
