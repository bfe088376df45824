use rhai::{Dynamic, Map};
use serde_json::json;

use super::tool_call::{self, WRITE_OPTIONS};
use super::{Call, Outcome, Topic};
use crate::data::tool::ToolResult;
use crate::script::values;

#[derive(Clone)]
struct Fs;

pub const DOCUMENT_OPTIONS: &[&str] = &["partial", "timeout"];

pub const TOPIC: Topic = Topic {
    name: "fs",
    global: Some(|| Dynamic::from(Fs)),
    functions: functions! {
        /// A file's text. A relative path starts from the working folder.
        "fs.read(path: string) -> string" => |call| read(call, "fs_read", |it| it.text().into()),
        /// The files and folders that match, sorted. `**` stands for any folders and `{a,b}` for either.
        /// A folder's name gives what is in it. What the script may not read is left out.
        ///
        /// ```rhai
        /// fs.list("notes/**/*.{md,txt}")
        /// ```
        "fs.list(glob: string) -> [string]" => list,
        /// Whether there is a file or a folder at that path.
        "fs.exists(path: string) -> bool" => |call| read(call, "fs_exists", data),
        /// A [document](documents.md) as Markdown, or a plain text as it is. If some pages are scans, `text` is `()`.
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `partial` | if true, `text` has what can be read, and `no_text` says what cannot |
        /// | `timeout` | in seconds, 60 by default |
        "fs.document(path: string, options?: map) -> document" => document,
        /// The size, time and kind of a file or a folder.
        "fs.stat(path: string) -> stat" => |call| read(call, "fs_stat", data),
        /// A text, a document's text, an image or a PDF, for a message's `attachments`.
        ///
        /// ```rhai
        /// llm.chat(#{ role: "user", content: "Sum this up.", attachments: [fs.attach("notes/plan.md")] }).content
        /// ```
        "fs.attach(path: string) -> attachment" => |call| read(call, "fs_attach", data),
        /// Creates or replaces a file, and makes its folder. It is never left half written.
        "fs.write(path: string, text: string, options?: map)" => |call| write(call, "fs_write"),
        /// Adds text to the end of a file, which need not exist. This, `fs.write`, `fs.move` and `fs.remove`
        /// take [the options of a write](reach.md#writes).
        ///
        /// ```rhai
        /// fs.append("notes/log.txt", `${input} was here` + "\n");
        /// ```
        "fs.append(path: string, text: string, options?: map)" => |call| write(call, "fs_append"),
        /// Moves a file, and makes its new folder. It needs a grant to read too, and throws if `to` exists.
        "fs.move(from: string, to: string, options?: map)" => move_file,
        /// Removes a file or a link, and never a folder.
        "fs.remove(path: string, options?: map)" => remove,
        /// Tools for a model, which `mcp.dispatch` runs under the script's grants: `fs_read`, `fs_list`,
        /// `fs_write`, `fs_edit` and `fs_append`. With the option `confirm: true`, you are asked before
        /// each write, and shown an edit as a diff.
        "fs.tools(options?: map) -> [tool]" => |call| tool_call::offer(call, "fs"),
    },
};

fn data(result: &ToolResult) -> Dynamic {
    result
        .structured
        .as_ref()
        .map(values::from_json)
        .unwrap_or_default()
}

fn read(call: &mut Call, tool: &str, shape: fn(&ToolResult) -> Dynamic) -> Outcome {
    tool_call::built_in(
        call,
        tool,
        json!({ "path": call.text(0).as_str() }),
        Map::new(),
        |result| Ok(shape(result)),
    )
}

fn list(call: &mut Call) -> Outcome {
    tool_call::built_in(
        call,
        "fs_list",
        json!({ "glob": call.text(0).as_str() }),
        Map::new(),
        |result| Ok(data(result)),
    )
}

fn write(call: &mut Call, tool: &str) -> Outcome {
    let arguments = json!({ "path": call.text(0).as_str(), "text": call.text(1).as_str() });
    let options = call.options(2, WRITE_OPTIONS)?;
    tool_call::built_in(call, tool, arguments, options, |_| Ok(Dynamic::UNIT))
}

fn move_file(call: &mut Call) -> Outcome {
    let arguments = json!({ "from": call.text(0).as_str(), "to": call.text(1).as_str() });
    let options = call.options(2, WRITE_OPTIONS)?;
    tool_call::built_in(call, "fs_move", arguments, options, |_| Ok(Dynamic::UNIT))
}

fn remove(call: &mut Call) -> Outcome {
    let arguments = json!({ "path": call.text(0).as_str() });
    let options = call.options(1, WRITE_OPTIONS)?;
    tool_call::built_in(call, "fs_remove", arguments, options, |_| Ok(Dynamic::UNIT))
}

fn document(call: &mut Call) -> Outcome {
    let arguments = json!({ "path": call.text(0).as_str() });
    let options = call.options(1, DOCUMENT_OPTIONS)?;
    tool_call::built_in(call, "fs_document", arguments, options, |result| {
        let reason = result.structured.as_ref().filter(|it| it["text"].is_null());
        if let Some(reason) = reason.and_then(|it| it["no_text"].as_str()) {
            call.task.note_missing_text(reason);
        }
        Ok(data(result))
    })
}
