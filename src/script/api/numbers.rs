use rhai::Dynamic;

use super::{Call, Outcome, Topic};
use crate::data::error::{Error, Kind, Result};

const MOST_DIGITS: i64 = 15;

pub const TOPIC: Topic = Topic {
    name: "Numbers",
    global: None,
    functions: functions! {
        /// The number with that many digits after the point, or none. A half goes away from zero.
        ///
        /// ```rhai
        /// round(2.675, 2) == 2.68
        /// ```
        "round(number: int | float, digits?: int) -> float" => round,
        /// The number as text, with commas between thousands, and with exactly `digits` after the point
        /// if those are given.
        ///
        /// ```rhai
        /// format_number(1234.5, 2) == "1,234.50"
        /// ```
        "format_number(number: int | float, digits?: int) -> string" => format_number,
        /// False for `false`, `()`, 0, and an empty text, array or map. True for all else.
        ///
        /// ```rhai
        /// if bool(vars.name) { vars.name } else { "nobody" }
        /// ```
        "bool(value: any) -> bool" => is_true,
    },
};

pub fn as_float(number: &Dynamic) -> Option<f64> {
    let whole = number.as_int().map(|whole| whole as f64);
    whole.or(number.as_float()).ok()
}

fn is_true(call: &mut Call) -> Outcome {
    let is_false = |value: &Dynamic| {
        value.as_bool() == Ok(false)
            || as_float(value) == Some(0.0)
            || value
                .as_immutable_string_ref()
                .is_ok_and(|it| it.is_empty())
            || value.as_array_ref().is_ok_and(|it| it.is_empty())
            || value.as_map_ref().is_ok_and(|it| it.is_empty())
    };
    Ok((!call.value(0).is_none_or(is_false)).into())
}

fn digits(call: &Call) -> Result<Option<i64>> {
    match call.value(1).and_then(|digits| digits.as_int().ok()) {
        Some(digits) if digits.unsigned_abs() > MOST_DIGITS as u64 => Err(Error::new(
            Kind::Script,
            format!("a number has at most {MOST_DIGITS} digits to round to"),
        )),
        digits => Ok(digits),
    }
}

/// The point is moved in the text, so that 2.675 rounds as it reads and not as its binary value.
fn rounded(number: f64, digits: i64) -> f64 {
    let shift = |number: f64, places: i64| format!("{number}e{places}").parse().unwrap_or(number);
    let shifted = shift(number, digits);
    if shifted.is_finite() {
        shift(shifted.round(), -digits)
    } else {
        number
    }
}

fn round(call: &mut Call) -> Outcome {
    let (number, digits) = (&*call.arguments[0], digits(call)?.unwrap_or(0));
    Ok(
        match (
            number.as_int(),
            rounded(as_float(number).unwrap_or_default(), digits),
        ) {
            (Ok(whole), _) if digits >= 0 => whole.into(),
            (Ok(_), rounded) => (rounded as i64).into(),
            (Err(_), rounded) => rounded.into(),
        },
    )
}

fn format_number(call: &mut Call) -> Outcome {
    let number = &*call.arguments[0];
    let float = as_float(number).unwrap_or_default();
    let plain = match (digits(call)?, number.as_int()) {
        (None | Some(0), Ok(whole)) => whole.to_string(),
        (None, _) => float.to_string(),
        // Adding zero turns -0.0 into 0.0.
        (Some(digits), _) => format!(
            "{:.*}",
            digits.max(0) as usize,
            rounded(float, digits) + 0.0
        ),
    };
    let (start, end) = (
        usize::from(plain.starts_with('-')),
        plain.find('.').unwrap_or(plain.len()),
    );
    let mut grouped = plain;
    for at in (start + 1..=end.saturating_sub(3)).rev().step_by(3) {
        grouped.insert(at, ',');
    }
    Ok(grouped.into())
}
