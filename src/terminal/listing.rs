//! Listings in columns.

pub fn local_time(milliseconds: i64, format: &str) -> String {
    let time = jiff::Timestamp::from_millisecond(milliseconds).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime(format)
        .to_string()
}

pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = Vec::from_iter(std::iter::once(heading.map(str::to_owned)).chain(rows));
    let widths: [usize; N] = std::array::from_fn(|column| {
        let widths = rows
            .iter()
            .map(|row| console::measure_text_width(&row[column]));
        widths.max().unwrap_or_default()
    });
    let lines = rows.iter().map(|row| {
        let pad = |(cell, width): (_, usize)| {
            console::pad_str(cell, width, console::Alignment::Left, None)
        };
        let cells = Vec::from_iter(row.iter().map(String::as_str).zip(widths).map(pad));
        format!("{}\n", cells.join("  ").trim_end())
    });
    lines.collect()
}
