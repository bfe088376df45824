//! What people who know Python or JavaScript expect of strings and arrays.

use std::any::TypeId;

use rhai::ImmutableString;

use super::overloads::{overloads, type_ids};
use super::{Call, Outcome, Topic, register_one};
use crate::data::error::{Error, Kind};
use crate::script::signature::Signature;
use crate::script::{fiber, in_place, values};

pub const TOPIC: Topic = Topic {
    name: "Text",
    global: None,
    functions: functions! {
        /// The text without the white space around it. As a statement of its own, `text.trim();`
        /// changes the variable.
        ///
        /// ```rhai
        /// let answer = "  yes ".trim();
        /// ```
        "trim(text: string) -> string" => trim,
        /// The text with every `old` replaced. As a statement of its own, it changes the variable.
        ///
        /// ```rhai
        /// parse_int("1,204".replace(",", ""))
        /// ```
        "replace(text: string, old: string | char, replacement: string | char) -> string" => replace,
        /// The items in one string. Those that are not strings are written as JSON, and `()` is an error.
        ///
        /// ```rhai
        /// ["a", "b", 3].join(", ")
        /// ```
        "join(items: array, separator?: string | char) -> string" => join,
        /// The text's lines, without their line ends.
        ///
        /// ```rhai
        /// "one\r\ntwo\n".lines().len()
        /// ```
        "lines(text: string) -> [string]" => lines,
    },
};

fn trim(call: &mut Call) -> Outcome {
    Ok(call.text(0).trim().into())
}

fn replace(call: &mut Call) -> Outcome {
    let (text, old, new) = (call.text(0), call.text(1), call.text(2));
    call.compute(|| {
        fiber::reserve(text.matches(old.as_str()).count().saturating_mul(new.len()))?;
        Ok(text.replace(old.as_str(), &new))
    })
}

fn join(call: &mut Call) -> Outcome {
    let separator = call.text(1);
    let mut joined = String::new();
    let items = values::as_array(call.arguments[0], "`items`")?;
    for (index, item) in items.iter().enumerate() {
        call.task.count_item()?;
        if index > 0 {
            call.task.reserve(separator.len())?;
            joined.push_str(&separator);
        }
        if item.is_unit() {
            return Err(super::joins::nothing_in_text().into());
        }
        joined.push_str(&values::to_text(item)?);
    }
    Ok(joined.into())
}

fn lines(call: &mut Call) -> Outcome {
    Ok(super::guards::collect(call.context, call.text(0).lines())?.into())
}

pub fn register_overrides(rhai: &mut rhai::Engine) {
    for function in TOPIC.functions.iter().chain(super::regex::TOPIC.functions) {
        let signature = Signature::parse(function.signatures[0]);
        if in_place::FUNCTIONS.contains(&signature.name) {
            let name = format!("{}{}", signature.name, in_place::SUFFIX);
            let receiver = signature.owner.map(|owner| type_ids(owner)[0]);
            for types in overloads(&signature, receiver) {
                register_one(rhai, &name, &types, false, |c| {
                    change_in_place(c, function.body)
                });
            }
        }
    }
    // So that `parse_int(vars.limit ?? 5)` works whether or not the variable is set.
    rhai.register_fn("parse_int", |number: i64| number)
        .register_fn("parse_float", |number: i64| number as f64)
        .register_fn("parse_float", |number: f64| number);
    // So that one `catch` reads both our errors and `throw "text"`.
    let string = [TypeId::of::<ImmutableString>()];
    register_one(rhai, "get$message", &string, false, |c| {
        Ok(c.text(0).into())
    });
    register_one(rhai, "get$kind", &string, false, |_| Ok("script".into()));
}

fn change_in_place(call: &mut Call, change: fn(&mut Call) -> Outcome) -> Outcome {
    // A pattern's `replace` has the same name, and changes nothing.
    if !call.arguments[0].is_string() {
        return change(call);
    }
    if call.arguments[0].is_read_only() {
        return Err(Error::new(Kind::Script, "a constant cannot be changed").into());
    }
    *call.arguments[0] = change(call)?;
    // For a method that ends with it, such as `fn name() { this.name.trim() }`.
    Ok(call.arguments[0].clone())
}
