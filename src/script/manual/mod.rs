//! The reference and the editors' definitions, written from the functions' own declarations.

use super::api::{self, Function};
use super::signature::Signature;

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

/// A `.d.rhai` file, from which Rhai's language server completes and explains our functions.
pub fn definitions() -> String {
    let mut file = "module static;\n\nlet input: ?;\nlet attachments: Array;\n".to_owned();
    file += "let state: Map;\nconst vars: Map;\n";
    for topic in api::TOPICS {
        if topic.global.is_some() {
            file += &format!("\nconst {0}: {0};\n", topic.name);
        }
        for function in topic.functions {
            define(function, &mut file);
        }
    }
    file
}

fn define(function: &Function, file: &mut String) {
    let doc: String = function.doc.iter().map(|l| format!("///{l}\n")).collect();
    for signature in function.signatures.iter().copied().map(Signature::parse) {
        for count in signature.arities() {
            let receiver = signature.owner.map(|owner| format!("{owner}: {owner}"));
            let parameters = signature.parameters[..count].iter().map(|parameter| {
                let kind = match parameter.types[..] {
                    [only] => rhai_type(only),
                    _ => "?",
                };
                format!("{}: {kind}", parameter.name)
            });
            let parameters: Vec<_> = receiver.into_iter().chain(parameters).collect();
            let (name, gives) = (signature.name, rhai_type(signature.gives));
            *file += &format!("\n{doc}fn {name}({}) -> {gives};\n", parameters.join(", "));
        }
    }
}

fn rhai_type(name: &str) -> &str {
    match name {
        "string" => "String",
        "any" => "?",
        "Fn" => "FnPtr",
        _ if name == "array" || name.starts_with('[') => "Array",
        _ if name == "map" || api::shape(name).is_some() => "Map",
        _ => name,
    }
}
