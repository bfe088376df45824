use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Kind};
use crate::script::values;

/// Parsed JSON and its Rhai form take about this many bytes for each value.
const BYTES_PER_VALUE: usize = 64;

pub const TOPIC: Topic = Topic {
    name: "JSON",
    global: None,
    functions: functions! {
        /// Any value as JSON text. `()` is `null`, and a map's keys are sorted.
        ///
        /// ```rhai
        /// to_json([1, 2.5, "three", ()])
        /// ```
        "to_json(value: any) -> string" => to_json,
        /// The value in a JSON text. Floats and 64-bit integers come through exactly.
        ///
        /// ```rhai
        /// parse_json(`[{"id": 7}]`)[0].id
        /// ```
        "parse_json(text: string) -> any" => parse_json,
    },
};

fn to_json(call: &mut Call) -> Outcome {
    Ok(values::to_json(call.arguments[0])?.to_string().into())
}

fn parse_json(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let separators = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    call.task.reserve(separators * BYTES_PER_VALUE)?;
    let value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context(Kind::Script, || "the text is not JSON".into())?;
    Ok(values::from_json(&value))
}
