//! `--expect`: whether a value is the one in its row's cell.

use serde_json::{Value, json};

use crate::data::error::Result;
use crate::table::cells::{Numbers, Types};
use crate::table::read::same_name;

/// A model's own text has a point as its decimal mark, whatever the file has.
const IN_A_VALUE: Numbers = Numbers {
    mark: Some('.'),
    points_may_group: false,
};

pub fn field<'a>(map: &'a Value, name: &str) -> Option<&'a Value> {
    let spelt_otherwise = || {
        Some(
            map.as_object()?
                .iter()
                .find(|(own, _)| same_name(own, name))?
                .1,
        )
    };
    map.get(name).or_else(spelt_otherwise)
}

/// Fails if the cell could be read as two numbers.
pub fn matches(value: &Value, expected: &Value, numbers: Numbers) -> Result<bool> {
    let all = |pairs: Vec<(&Value, &Value)>| {
        pairs
            .into_iter()
            .try_fold(true, |so_far, (a, b)| Ok(so_far && matches(a, b, numbers)?))
    };
    match (value, expected) {
        (Value::Array(a), Value::Array(b)) => {
            Ok(a.len() == b.len() && all(a.iter().zip(b).collect())?)
        }
        (Value::Object(a), Value::Object(b)) => {
            let pairs = a
                .keys()
                .chain(b.keys())
                .map(|name| (&value[name], &expected[name]));
            all(pairs.collect())
        }
        (Value::Array(_) | Value::Object(_), Value::String(text)) => {
            match serde_json::from_str(text) {
                Ok(parsed @ (Value::Array(_) | Value::Object(_))) => {
                    matches(value, &parsed, numbers)
                }
                _ => Ok(false),
            }
        }
        (Value::Bool(_), cell) => {
            Ok(read_as("boolean", cell, numbers).is_ok_and(|cell| cell == *value))
        }
        _ => same_scalar(value, expected, numbers),
    }
}

fn same_scalar(value: &Value, expected: &Value, numbers: Numbers) -> Result<bool> {
    let text = |value: &Value| {
        crate::table::cells::text(value.clone())
            .trim()
            .to_lowercase()
    };
    let (a, b) = (text(value), text(expected));
    // Long ids would be equal as floats.
    if let (Ok(a), Ok(b)) = (a.parse::<i128>(), b.parse::<i128>()) {
        return Ok(a == b);
    }
    let number = read_as("number", value, IN_A_VALUE)
        .ok()
        .and_then(|it| it.as_f64());
    let Some(number) = number.filter(|_| a != b || value.is_number()) else {
        return Ok(a == b);
    };
    let expected = match read_as("number", expected, numbers) {
        Err(ambiguous) if ambiguous.hint.is_some() => return Err(ambiguous),
        read => read.ok().and_then(|it| it.as_f64()),
    };
    Ok(expected.is_some_and(|expected| (number - expected).abs() <= 1e-14 * expected.abs()))
}

fn read_as(kind: &str, cell: &Value, numbers: Numbers) -> Result<Value> {
    let (schema, mut cell) = (json!({ "type": kind }), cell.clone());
    Types::of(&schema, &schema).convert(&mut cell, numbers)?;
    Ok(cell)
}
