//! Dates and times: another order, a month's name, a short year, lost seconds, or a serial number.

use jiff::civil;

#[rustfmt::skip]
const MONTHS: [&str; 12] = [
    "january", "february", "march", "april", "may", "june", "july", "august", "september", "october",
    "november", "december",
];
const SECONDS_A_DAY: f64 = 86_400.0;

/// A year, if it has one, a month and a day.
type Day = (Option<u32>, u32, u32);

#[derive(Default)]
struct Moment {
    /// Each way in which it can be read. None for a time alone.
    days: Vec<Day>,
    /// Its figures as they stand, if those can be read in more than one order.
    figures: Vec<u32>,
    minutes: u32,
    seconds: Option<u32>,
}

pub fn is_same(written: &str, cell: &str) -> bool {
    let mark = |text: &str| text.chars().find(|c| "-/.".contains(*c));
    let has_same_mark = mark(written) == mark(cell);
    let Some((written, cell)) = read(written).zip(read(cell).or_else(|| serial(cell))) else {
        return false;
    };
    let is_same_day = |(a, b): (&Day, &Day)| {
        let is_same_year = a.0.is_none_or(|year| {
            b.0.is_some_and(|other| other == year || other.min(year) == other.max(year) % 100)
        });
        is_same_year && (a.1, a.2) == (b.1, b.2)
    };
    let mut pairs = written
        .days
        .iter()
        .flat_map(|a| cell.days.iter().map(move |b| (a, b)));
    // A spreadsheet turns 03.04. into 04/03, but only a person turns 03/04 into it.
    let is_swapped = has_same_mark
        && written.figures.len() == cell.figures.len()
        && written.figures.first() != cell.figures.first();
    (pairs.any(is_same_day) || written.days.is_empty() && cell.days.is_empty())
        && !is_swapped
        && written.minutes == cell.minutes
        && cell
            .seconds
            .is_none_or(|seconds| seconds == written.seconds.unwrap_or(0))
}

fn read(text: &str) -> Option<Moment> {
    let text = text.to_lowercase();
    // The `T` of ISO 8601 stands between digits.
    let text = match text.as_bytes().get(9..12) {
        Some([b'0'..=b'9', b't', b'0'..=b'9']) => text.replacen('t', " ", 1),
        _ => text,
    };
    let (mut moment, mut month, mut figures, mut has_time) =
        (Moment::default(), None, Vec::new(), false);
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        if let Some((hours, rest)) = word.split_once(':') {
            let (minutes, seconds) = rest.split_once(':').unzip();
            let seconds = seconds
                .map(|it| it.parse::<f64>().map(|it| it as u32))
                .transpose()
                .ok()?;
            let minutes = u32::from(minutes.unwrap_or(rest).parse::<u8>().ok()?);
            (moment.minutes, moment.seconds) =
                (u32::from(hours.parse::<u8>().ok()?) * 60 + minutes, seconds);
            has_time = true;
        } else if has_time && matches!(word, "am" | "pm") {
            moment.minutes = moment.minutes % 720 + if word == "pm" { 720 } else { 0 };
        } else {
            for part in word.split(['-', '/', '.']).filter(|part| !part.is_empty()) {
                let (name, figure) = part.split_at(
                    part.find(|c: char| c.is_ascii_digit())
                        .unwrap_or(part.len()),
                );
                if !name.is_empty() {
                    month = Some(
                        MONTHS
                            .iter()
                            .position(|it| name.len() >= 3 && it.starts_with(name))?
                            as u32
                            + 1,
                    );
                }
                figures.extend(
                    (!figure.is_empty())
                        .then(|| figure.parse::<u32>())
                        .transpose()
                        .ok()?,
                );
            }
        }
    }
    moment.days = match (month, &figures[..]) {
        (None, []) if has_time => return Some(moment),
        (None, &[year @ 1000..=9999, month, day]) => vec![(Some(year), month, day)],
        (None, &[a, b, year]) => vec![(Some(year), a, b), (Some(year), b, a)],
        (None, &[year @ 1000..=9999, month]) => vec![(Some(year), month, 1)],
        // `1.5` is a number.
        (None, &[a, b]) if text.contains(['-', '/']) => vec![(None, a, b), (None, b, a)],
        (Some(month), &[day, year]) => vec![(Some(year), month, day)],
        (Some(month), &[figure]) => vec![(None, month, figure), (Some(figure), month, 1)],
        _ => return None,
    };
    moment
        .days
        .retain(|(_, month, day)| (1..=12).contains(month) && (1..=31).contains(day));
    if month.is_none() && figures[0] < 1000 {
        moment.figures = figures;
    }
    (!moment.days.is_empty()).then_some(moment)
}

/// Days since the end of 1899, as a spreadsheet keeps them.
fn serial(text: &str) -> Option<Moment> {
    let days: f64 = text
        .replace(',', ".")
        .parse()
        .ok()
        .filter(|days| (0.0..1e6).contains(days))?;
    let date = civil::date(1899, 12, 30)
        .checked_add(jiff::Span::new().days(days as i64))
        .ok()?;
    let day = (
        Some(date.year() as u32),
        date.month() as u32,
        date.day() as u32,
    );
    let seconds = (days.fract() * SECONDS_A_DAY).round() as u32;
    Some(Moment {
        days: Vec::from_iter((days >= 1.0).then_some(day)),
        figures: Vec::new(),
        minutes: seconds / 60,
        seconds: Some(seconds % 60),
    })
}
