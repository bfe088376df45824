use rhai::Dynamic;
use serde_json::json;

use super::{Call, Outcome, Topic, tool_call};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::tool::ToolResult;
use crate::script::values;

#[derive(Clone)]
struct Process;

#[rustfmt::skip]
pub const OPTIONS: &[&str] = &[
    "stdin", "cwd", "env", "timeout", "repeatable", "read_only", "if_in_doubt",
];

pub const TOPIC: Topic = Topic {
    name: "process",
    global: Some(|| Dynamic::from(Process)),
    functions: functions! {
        /// Runs a program with those arguments, and no shell. A `code` other than 0 does not throw.
        /// It takes [the options of a write](reach.md#writes), and these:
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `stdin` | its input, as text |
        /// | `cwd` | its working folder |
        /// | `env` | more variables. It has ours, less the keys and secrets that we know |
        /// | `timeout` | in seconds, 600 by default. It is then stopped, and the kind `timeout` is thrown |
        ///
        /// ```rhai
        /// process.run(["sort"], #{ stdin: "pear\napple\n", read_only: true }).stdout
        /// ```
        "process.run(command: array, options?: map) -> output" => run,
        /// A command line's words, with quotes read as a shell reads them. Nothing is expanded. What only a
        /// shell can do, such as `&&` or `|`, is an error.
        "process.split(command: string) -> [string]" => split,
        /// A tool for a model, as `fs.tools` gives: `process_run`.
        "process.tools(options?: map) -> [tool]" => |call| tool_call::offer(call, "process"),
    },
};

fn run(call: &mut Call) -> Outcome {
    let given = values::as_array(call.arguments[0], "`command`")?.clone();
    let command: Vec<_> = given
        .iter()
        .map(|item| word(item, "an item of the command"))
        .collect::<Result<_>>()?;
    let mut options = call.options(1, OPTIONS)?;
    if let Some(mut variables) = options
        .get_mut("env")
        .and_then(|env| env.write_lock::<rhai::Map>())
    {
        for (name, value) in variables.iter_mut() {
            *value = word(value, &format!("`env.{name}`"))?.into();
        }
    }
    tool_call::built_in(
        call,
        "process_run",
        json!({ "command": command }),
        options,
        |result| Ok(output(result)),
    )
}

fn split(call: &mut Call) -> Outcome {
    let line = call.text(0);
    let words =
        shell_words::split(&line).context(Kind::Script, || format!("cannot read `{line}`"))?;
    let quoted = regex::Regex::new(r#"(?s)\\.|'[^']*'|"(\\.|[^"\\])*""#).expect("it is valid");
    let unquoted = quoted.replace_all(line.trim(), "");
    if let Some(sign) = unquoted
        .matches(['|', '&', ';', '<', '>', '$', '`', '\n'])
        .next()
    {
        let error = Error::new(Kind::Script, format!("{sign:?} in `{line}` needs a shell"));
        return Err(error
            .with_hint("put it in quotes, or run the line with sh -c '…'")
            .into());
    }
    Ok(values::array(words, Into::into))
}

fn word(value: &Dynamic, what: &str) -> Result<String> {
    match value.is_unit() || value.is_array() || value.is_map() {
        true => Err(values::mismatch(what, "text or a number", value)),
        false => values::to_text(value),
    }
}

fn output(result: &ToolResult) -> Dynamic {
    // What `resume --answer` gave has only a text.
    let answered = || json!({ "code": 0, "stdout": result.text(), "stderr": "" });
    values::from_json(&result.structured.clone().unwrap_or_else(answered))
}
