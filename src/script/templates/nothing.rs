//! Keeps `()` out of a template's text, where Jinja would write it as "None".

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, Rest, Serde, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, OutputSpan, State, Template, Value};
use serde_json::Value as Json;

/// The detail of the error for writing `()`.
pub const NO_VALUE: &str = "no value";
/// What a [`StandIn`] is written as. Unicode leaves this character unassigned.
const MARK: &str = "\u{fdd0}";

pub fn register(environment: &mut Environment<'static>) {
    for name in ["default", "d"] {
        environment.add_filter(name, default);
    }
    environment.add_test("none", is_nothing);
    // These would go on with the word "None", even where their result is not written.
    macro_rules! refuse_nothing {
        ($($name:ident),+) => {$(
            let filter = Value::from_function(minijinja::filters::$name);
            environment.add_filter(stringify!($name), move |state: &mut State, given: Rest<ValueOrKwargs>| {
                let given = given.into_values();
                given.first().map_or(Ok(()), require_value)?;
                filter.call(state, &given)
            });
        )+};
    }
    refuse_nothing!(
        capitalize, indent, join, lower, replace, string, title, trim, upper
    );
}

/// Fails for `()`, and for a list that holds one.
pub fn require_value(value: &Value) -> Result<(), Error> {
    let holds_none = value.kind() == ValueKind::Seq && value.try_iter()?.any(|item| item.is_none());
    match value.is_none() || holds_none {
        true => Err(Error::new(ErrorKind::InvalidOperation, NO_VALUE)),
        false => Ok(()),
    }
}

/// Jinja's own gives the default only for a name that is not defined, and this one for `()` too.
fn default(state: &State, value: Value, rest: Rest<Value>) -> Result<Value, Error> {
    let value = Some(value).filter(|value| !is_nothing(value));
    minijinja::filters::default(state, &value.unwrap_or_default(), rest)
}

pub fn is_nothing(value: &Value) -> bool {
    value.is_none() || value.downcast_object_ref::<StandIn>().is_some()
}

/// The expression that joined a `()` of `values` into `text`, as `"Dear " ~ name` would.
///
/// Jinja has no hook for that. So the template is rendered again with a mark for each `()`, and the
/// culprit is an expression that writes the mark where it wrote "None".
pub fn joined_into(text: &str, template: &Template, values: &Json) -> Option<OutputSpan> {
    let has_word = |word: &&str| text.contains(*word);
    if !holds_null(values) || !["None", "NONE", "none"].iter().any(has_word) {
        return None;
    }
    let (text, spans) = template.render_with_spans(Serde(values)).ok()?;
    let (marked, marked_spans) = template.render_with_spans(with_stand_ins(values)).ok()?;
    let written: HashSet<_> = (spans.iter())
        .map(|span| {
            (
                span.source_range(),
                text[span.output_range()].to_lowercase(),
            )
        })
        .collect();
    marked_spans.into_iter().find(|span| {
        let piece = &marked[span.output_range()];
        let unmarked = || piece.replace(MARK, "None").to_lowercase();
        piece.contains(MARK) && written.contains(&(span.source_range(), unmarked()))
    })
}

fn holds_null(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().any(holds_null),
        Json::Object(fields) => fields.values().any(holds_null),
        _ => value.is_null(),
    }
}

fn with_stand_ins(value: &Json) -> Value {
    match value {
        Json::Null => Value::from_object(StandIn),
        Json::Array(items) => items.iter().map(with_stand_ins).collect(),
        Json::Object(fields) => Value::from_pairs(
            fields
                .iter()
                .map(|(key, value)| (key.as_str(), with_stand_ins(value))),
        ),
        _ => Serde(value).into(),
    }
}

/// Behaves as `()` does, but is written as [`MARK`].
#[derive(Debug)]
struct StandIn;

impl Object for StandIn {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(MARK)
    }
}
