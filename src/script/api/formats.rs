use super::{Call, Outcome, Topic};
use crate::data::error::{Context, Error, Kind};
use crate::script::values;
use crate::table::read::Source;

/// Parsed JSON takes about this many bytes for each value.
const BYTES_PER_VALUE: usize = 64;

pub const TOPIC: Topic = Topic {
    name: "JSON, YAML and CSV",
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
        /// The value in a YAML document. As in YAML 1.2, `no` and `on` are text.
        ///
        /// ```rhai
        /// parse_yaml("name: pdf\ntags: [forms, tables]").tags
        /// ```
        "parse_yaml(text: string) -> any" => parse_yaml,
        /// A map of text cells for each row of a table, which is read as [a batch's](batch.md#input) is.
        ///
        /// ```rhai
        /// parse_csv("id,name\n007,Bond")[0].id
        /// ```
        "parse_csv(text: string) -> [map]" => parse_csv,
    },
};

fn to_json(call: &mut Call) -> Outcome {
    Ok(values::to_json(call.arguments[0])?.to_string().into())
}

fn parse_json(call: &mut Call) -> Outcome {
    let text = call.text(0);
    let separators = memchr::memchr3_iter(b',', b'[', b'{', text.as_bytes()).count();
    call.task.reserve(separators * BYTES_PER_VALUE)?;
    let value = values::parse::text(call.task, text.trim_start_matches('\u{feff}'))?;
    Ok(value.context(Kind::Script, || "the text is not JSON".into())?)
}

fn parse_yaml(call: &mut Call) -> Outcome {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    let value = serde_saphyr::from_str_with_options(&call.text(0), options);
    Ok(values::from_json(
        &value.context(Kind::Script, || "the text is not YAML".into())?,
    ))
}

fn parse_csv(call: &mut Call) -> Outcome {
    let mut table = rhai::Array::new();
    let read = Source::of_text(&call.text(0), crate::table::read::Format::Csv)?.read(
        &[],
        |layout, rows| {
            layout
                .warnings
                .iter()
                .for_each(|warning| call.warn(warning));
            for row in rows {
                let row = row?;
                if let Some(fault) = row.fault {
                    return Err(Error::new(
                        Kind::Script,
                        format!("line {}: {}", row.line, fault.message),
                    ));
                }
                call.task.reserve(row.bytes)?;
                table.push(values::from_json(&row.content));
            }
            Ok(())
        },
    );
    // Its hints are about a batch's flags.
    read.map_err(|error| {
        Error::new(
            Kind::Script,
            format!("the text is not CSV: {}", error.message),
        )
    })?;
    Ok(table.into())
}
