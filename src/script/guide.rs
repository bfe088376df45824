//! `AGENTS.md`: the reference, cut down to what a coding agent needs at hand. Its functions, options
//! and maps come from their declarations.

use super::api::{self, Topic};
use super::signature::Signature;
use super::test_file;

/// The guide names them once, for all writes.
const WRITE_OPTIONS: [&str; 3] = ["repeatable", "read_only", "if_in_doubt"];

pub fn guide() -> String {
    let preface =
        include_str!("guide.md").replace("{TEST_OPTIONS}", &test_file::OPTIONS.join(", "));
    let functions = String::from_iter(api::TOPICS.iter().map(functions));
    let shapes = String::from_iter(api::SHAPES.iter().map(|shape| {
        let fields = Vec::from_iter(api::field_names(shape.name));
        format!("{}: {}\n", shape.name, fields.join(" "))
    }));
    // The rows of the reference's table, after its heading and its rule.
    let rows = include_str!("manual/library.md").lines();
    let rows = rows.filter(|line| line.starts_with('|')).skip(2);
    let library = String::from_iter(rows.map(|row| {
        let row = row.trim_matches(['|', ' ']).replace(" | ", ": ");
        row.replace('`', "") + "\n"
    }));
    format!(
        "{preface}\n## Functions\n\n```text\n{functions}```\n\n\
         The fields of the maps that they give:\n\n```text\n{shapes}```\n\n\
         Methods. Those marked † change their value in place, and give `()`:\n\n```text\n{library}```\n"
    )
}

/// A line with the first signature of each of the topic's functions.
fn functions(topic: &Topic) -> String {
    let functions = topic.functions.iter();
    let signatures = functions.map(|function| brief(&Signature::parse(function.signatures[0])));
    Vec::from_iter(signatures).join("; ") + "\n"
}

/// With its options by name, and no parameter's type.
fn brief(signature: &Signature) -> String {
    let parameters = signature.parameters.iter().filter_map(|parameter| {
        if parameter.name != "options" {
            let mark = if parameter.optional { "?" } else { "" };
            return Some(format!("{}{mark}", parameter.name));
        }
        let mut options = api::options_of(signature.owner, signature.name).to_vec();
        options.retain(|option| !WRITE_OPTIONS.contains(option));
        (!options.is_empty()).then(|| format!("#{{{}}}?", options.join(", ")))
    });
    let parameters = Vec::from_iter(parameters).join(", ");
    let (path, _) = signature.text.split_once('(').unwrap_or_default();
    match signature.gives {
        "()" | "any" => format!("{path}({parameters})"),
        gives => format!("{path}({parameters}) -> {gives}"),
    }
}
