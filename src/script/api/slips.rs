//! Joins of text that stock Rhai makes in silence, and that are usually mistakes. They give what
//! they always gave, with a warning.

use std::any::TypeId;

use rhai::{Dynamic, ImmutableString};

use super::{Call, Outcome, register_one};

const NOTHING: &str = "`()` goes into this text as nothing: a field may be missing or misspelt. If that is meant, write `value ?? \"\"`";
const NUMBER: &str = "`+` joins a number and a text, and does not add them: make the text a number with `parse_float(text)`";

pub fn register(rhai: &mut rhai::Engine) {
    let (text, unit) = (TypeId::of::<ImmutableString>(), TypeId::of::<()>());
    register_one(rhai, "+", &[text, unit], false, join_nothing);
    register_one(rhai, "+", &[unit, text], false, join_nothing);
    register_one(rhai, "+=", &[text, unit], false, |call| {
        join_nothing(call).map(|_| Dynamic::UNIT)
    });
    register_one(rhai, "to_string", &[unit], false, join_nothing);
    for number in [TypeId::of::<i64>(), TypeId::of::<f64>()] {
        register_one(rhai, "+", &[number, text], false, join_number);
        register_one(rhai, "+", &[text, number], false, join_number);
        register_one(rhai, "+=", &[number, text], false, |call| {
            call.warn(NUMBER);
            *call.arguments[0] = joined(call);
            Ok(Dynamic::UNIT)
        });
    }
}

fn join_nothing(call: &mut Call) -> Outcome {
    call.warn(NOTHING);
    Ok(call.optional_text(0).unwrap_or_else(|| call.text(1)).into())
}

fn join_number(call: &mut Call) -> Outcome {
    let text = call.optional_text(0).unwrap_or_else(|| call.text(1));
    // `"0" + minutes` pads a number.
    let is_padding = call.arguments[0].is_string() && text.bytes().all(|byte| byte == b'0');
    let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    if text
        .strip_prefix('-')
        .unwrap_or(&text)
        .split(['.', ','])
        .all(is_digits)
        && !is_padding
    {
        call.warn(NUMBER);
    }
    Ok(joined(call))
}

fn joined(call: &Call) -> Dynamic {
    format!("{}{}", call.arguments[0], call.arguments[1]).into()
}
