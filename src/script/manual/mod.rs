//! The reference, written from the functions' own declarations.

use super::api;

/// The page docs/reference.md.
pub fn reference() -> String {
    let mut page = include_str!("preface.md").to_owned();
    for topic in api::TOPICS {
        page += &format!("\n## {}\n", topic.name);
        for function in topic.functions {
            let signatures = function.signatures.join("`**\\\n**`");
            page += &format!("\n**`{signatures}`**\n\n");
            for line in function.doc {
                page += line.strip_prefix(' ').unwrap_or(line);
                page += "\n";
            }
        }
    }
    page += include_str!("library.md");
    page +=
        "\n## Shapes\n\n`[tool]` is an array of `tool` maps. A field with no value is `()`.\n\n";
    page += "| map | fields | notes |\n|---|---|---|\n";
    for shape in api::SHAPES {
        let fields: Vec<_> = shape.fields.iter().map(|(f, _)| format!("`{f}`")).collect();
        let (name, fields, notes) = (shape.name, fields.join(", "), shape.notes);
        page += &format!("| `{name}` | {fields} | {notes} |\n");
    }
    page
}
