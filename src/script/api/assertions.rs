use serde_json::Value;

use super::{Call, Outcome, Topic};
use crate::data::error::{Error, Kind};
use crate::host::transcript::around_the_change;
use crate::script::errors::{self, Failure};
use crate::script::test_file::is_test_file;
use crate::script::values;

/// Of longer values, only the part that differs is shown.
const SHOWN_WHOLE_BYTES: usize = 100;

pub const TOPIC: Topic = Topic {
    name: "Assertions",
    global: None,
    functions: functions! {
        /// Throws unless `condition` is true. In [a test](testing.md), nothing can catch that.
        ///
        /// ```rhai
        /// assert(input != "", "give a name");
        /// ```
        "assert(condition: any, message?: string)" => assert,
        /// As `assert`, unless the two are equal. The error shows where they differ.
        ///
        /// ```rhai
        /// assert_eq(#{ sum: 2 + 3 }, #{ sum: 5 });
        /// ```
        "assert_eq(actual: any, expected: any, message?: string)" => assert_eq,
    },
};

fn assert(call: &mut Call) -> Outcome {
    let condition = &*call.arguments[0];
    let error = match condition.as_bool() {
        Ok(true) => return Ok(().into()),
        Ok(false) => Error::new(Kind::Script, heading(call, 1)),
        Err(_) => values::mismatch("the condition of `assert`", "true or false", condition),
    };
    Err(fail(call, error))
}

fn assert_eq(call: &mut Call) -> Outcome {
    let actual = values::to_json(call.arguments[0])?;
    let expected = values::to_json(call.arguments[1])?;
    let Some(part) = first_difference(Some(&actual), Some(&expected)) else {
        return Ok(().into());
    };
    let whole = [Some(&actual), Some(&expected)].map(show);
    let (path, [actual, expected]) = match whole.iter().all(|it| it.len() <= SHOWN_WHOLE_BYTES) {
        true => (String::new(), whole),
        false => (part.path, part.sides.map(show)),
    };
    let [actual, expected] = around_the_change(&actual, &expected);
    let heading = heading(call, 2);
    let message = format!("{heading}\nactual{path}:   {actual}\nexpected{path}: {expected}");
    Err(fail(call, Error::new(Kind::Script, message)))
}

fn heading(call: &Call, message: usize) -> String {
    match call.optional_text(message) {
        Some(message) => format!("assertion failed: {message}"),
        None => "assertion failed".to_owned(),
    }
}

/// A test's own assertion fails it, even inside a `try` or a stub.
fn fail(call: &Call, error: Error) -> Failure {
    match is_test_file(&call.calling_file()) {
        true => errors::abort(call.task, error, call.context.call_position()).into(),
        false => error.into(),
    }
}

struct Difference<'a> {
    /// Such as `.lines[2].amount`.
    path: String,
    /// `None` on a side that has no such field or item.
    sides: [Option<&'a Value>; 2],
}

fn first_difference<'a>(a: Option<&'a Value>, b: Option<&'a Value>) -> Option<Difference<'a>> {
    let (step, mut inner) = match (a, b) {
        (Some(Value::Object(a)), Some(Value::Object(b))) => {
            a.keys().chain(b.keys()).find_map(|key| {
                let inner = first_difference(a.get(key), b.get(key))?;
                Some((format!(".{key}"), inner))
            })?
        }
        (Some(Value::Array(a)), Some(Value::Array(b))) => {
            (0..a.len().max(b.len())).find_map(|at| {
                let inner = first_difference(a.get(at), b.get(at))?;
                Some((format!("[{at}]"), inner))
            })?
        }
        // As with `==`, 2 is 2.0.
        (Some(Value::Number(a)), Some(Value::Number(b)))
            if a.is_f64() != b.is_f64() && a.as_f64() == b.as_f64() =>
        {
            return None;
        }
        _ => {
            return (a != b).then(|| Difference {
                path: String::new(),
                sides: [a, b],
            });
        }
    };
    inner.path.insert_str(0, &step);
    Some(inner)
}

fn show(value: Option<&Value>) -> String {
    match value {
        None => "nothing".to_owned(),
        Some(Value::Null) => "()".to_owned(),
        Some(value) => value.to_string(),
    }
}
