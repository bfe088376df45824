//! What scripts can call, a file a topic.
//!
//! A function is declared once, by its signatures and its doc comment. Registration, the checks,
//! the reference and the language server's answers all come from that.

/// Declares a topic's functions: a doc comment, signatures, and the Rust function behind them.
macro_rules! functions {
    ($($(#[doc = $doc:literal])+ $($signature:literal)|+ => $body:expr,)+) => {
        &[$(super::Function {
            doc: &[$($doc),+],
            signatures: &[$($signature),+],
            body: $body,
        }),+]
    };
}

mod assertions;
mod callback;
mod characters;
mod clock;
mod comparisons;
mod copies;
mod dates;
mod documents;
mod encodings;
mod formats;
mod fs;
mod guards;
mod http;
mod joins;
mod lists;
mod llm;
mod mcp;
mod memory;
mod numbers;
mod overloads;
mod parallel;
mod process;
mod prompt;
mod rank;
mod regex;
mod sandbox;
mod shapes;
mod sql;
mod text;
mod tool_call;
mod tool_maps;
mod user;

use std::any::TypeId;
use std::path::PathBuf;
use std::sync::LazyLock;

use rhai::{Dynamic, ImmutableString, Map, NativeCallContext};

pub use clock::register_elapsed;
pub use llm::try_option as try_chat_option;
pub use sandbox::withhold_the_clock;
pub use shapes::{SHAPES, field_names, shape};

use super::catalog::{Catalog, unique_name};
use super::errors::{self, Failure};
use super::signature::Signature;
use super::task::{Task, with_task};
use super::{hints, long_work, values};
use crate::data::error::{Error, Kind, Location, Result};
use crate::data::message::JsonMap;
use crate::data::tool::ToolResult;
use crate::host::{self, effects};
use overloads::{overloads, type_ids};

/// In the order of the reference.
pub const TOPICS: &[Topic] = &[
    llm::TOPIC,
    mcp::TOPIC,
    prompt::TOPIC,
    fs::TOPIC,
    http::TOPIC,
    process::TOPIC,
    sql::TOPIC,
    user::TOPIC,
    memory::TOPIC,
    rank::TOPIC,
    documents::TOPIC,
    parallel::TOPIC,
    sandbox::TOPIC,
    clock::TOPIC,
    assertions::TOPIC,
    formats::TOPIC,
    encodings::TOPIC,
    text::TOPIC,
    regex::TOPIC,
    dates::TOPIC,
    numbers::TOPIC,
    lists::TOPIC,
];
pub const SANDBOX_TOPICS: &[Topic] = &[
    sandbox::INSIDE,
    assertions::TOPIC,
    formats::TOPIC,
    encodings::TOPIC,
    text::TOPIC,
    regex::TOPIC,
    dates::TOPIC,
    numbers::TOPIC,
    lists::TOPIC,
];
const MAX_EMBEDDED_ARGUMENTS: usize = 6;

pub struct Topic {
    pub name: &'static str,
    /// Makes the global of that name, if its functions are methods of one.
    pub global: Option<fn() -> Dynamic>,
    pub functions: &'static [Function],
}

pub struct Function {
    pub doc: &'static [&'static str],
    pub signatures: &'static [&'static str],
    body: fn(&mut Call) -> Outcome,
}

type Outcome = Result<Dynamic, Failure>;

/// One call from a script. Its arguments have the types of one of the function's signatures.
struct Call<'a, 'b> {
    task: &'a Task,
    context: &'a NativeCallContext<'a>,
    arguments: &'a mut [&'b mut Dynamic],
}

impl Call<'_, '_> {
    fn value(&self, index: usize) -> Option<&Dynamic> {
        let argument = self.arguments.get(index).map(|value| &**value);
        argument.filter(|value| !value.is_unit())
    }

    /// A character counts as a string.
    fn optional_text(&self, index: usize) -> Option<ImmutableString> {
        let value = self.value(index)?;
        let text = value.read_lock::<ImmutableString>().map(|t| t.clone());
        text.or_else(|| value.as_char().ok().map(|c| c.to_string().into()))
    }

    fn text(&self, index: usize) -> ImmutableString {
        self.optional_text(index).unwrap_or_default()
    }

    /// A map as JSON. One that was left out is empty.
    fn fields(&self, index: usize) -> Result<JsonMap> {
        let map = self.value(index).and_then(Dynamic::read_lock::<Map>);
        map.map_or(Ok(JsonMap::new()), |map| values::to_fields(&map))
    }

    /// Takes a map of options, which is never the first argument and so is the call's own.
    fn options(&mut self, index: usize, known: &[&str]) -> Result<Map> {
        let given = self.arguments.get_mut(index).map(|map| map.take());
        let mut options: Map = given.and_then(Dynamic::try_cast).unwrap_or_default();
        if let Some(unknown) = options.keys().find(|key| !known.contains(&key.as_str())) {
            return Err(unknown_option(unknown, known));
        }
        options.retain(|_, value| !value.is_unit());
        Ok(options)
    }

    /// Does work that takes as long as the arguments are large, and cannot pause.
    fn compute<T: Into<Dynamic> + Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Outcome {
        Ok(self.apart_if_large(|| work().map(Into::into))?)
    }

    fn apart_if_large<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        match self.is_large() {
            true => self.task.apart(work),
            false => work(),
        }
    }

    fn is_large(&self) -> bool {
        long_work::is_large(self.arguments.iter().map(|value| &**value))
    }

    /// A warning about this line of the script, once a command.
    fn warn(&self, warning: &str) {
        let at = self.context.call_position();
        let place = self.task.program.unit_at(at).locate(at);
        if let Some(Location { file, line, .. }) = place.filter(|_| self.task.sandbox.is_none()) {
            self.task
                .branch
                .warn_once(format!("{file}:{line}: {warning}"));
        }
    }

    fn reads_data(&self) -> bool {
        self.task
            .program
            .reads_data_of(self.context.call_position())
    }

    /// A tool's result, as this call's value.
    fn result(&self, result: &ToolResult) -> Outcome {
        Ok(tool_maps::from_result(
            self.task,
            result,
            self.reads_data(),
        )?)
    }

    fn calling_file(&self) -> PathBuf {
        let at = self.context.call_position();
        self.task.program.unit_at(at).path.clone()
    }
}

/// The options that a function takes.
pub fn options_of(global: Option<&str>, name: &str) -> &'static [&'static str] {
    match (global.unwrap_or_default(), name) {
        ("llm", "chat") => llm::OPTIONS,
        ("llm", "decide") => llm::DECIDE_OPTIONS,
        ("llm", _) => llm::EMBED_OPTIONS,
        (_, "tools") => tool_call::TOOLS_OPTIONS,
        ("fs", "document") => fs::DOCUMENT_OPTIONS,
        ("mcp" | "fs", _) => tool_call::WRITE_OPTIONS,
        ("http", "get" | "download") => http::GET_OPTIONS,
        ("http", "post") => http::POST_OPTIONS,
        ("http", _) => http::REQUEST_OPTIONS,
        ("process", _) => process::OPTIONS,
        ("sql", "query") => sql::QUERY_OPTIONS,
        ("sql", _) => sql::EXECUTE_OPTIONS,
        (_, "chunks") => documents::CHUNKS_OPTIONS,
        (_, "parallel") => parallel::OPTIONS,
        (_, "sandbox") => sandbox::OPTIONS,
        (_, "rank") => rank::OPTIONS,
        (_, "date") => dates::OPTIONS,
        (_, other) => unreachable!("`{other}` has options, and they are not listed"),
    }
}

pub fn unknown_option(name: &str, known: &[&str]) -> Error {
    let hint = hints::did_you_mean(name, known.iter().copied())
        .unwrap_or_else(|| format!("the options are {}", known.join(", ")));
    Error::new(Kind::Script, format!("there is no option `{name}`")).with_hint(hint)
}

pub fn global(topics: &[Topic], name: &str) -> Option<Dynamic> {
    Some((topics.iter().find(|topic| topic.name == name)?.global?)())
}

pub static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    let globals = TOPICS.iter().filter(|topic| topic.global.is_some());
    let functions = TOPICS.iter().flat_map(|topic| topic.functions);
    let texts = functions.flat_map(|function| function.signatures);
    Catalog {
        globals: globals.map(|topic| topic.name).collect(),
        all: texts.copied().map(Signature::parse).collect(),
    }
});

pub fn register(rhai: &mut rhai::Engine, topics: &'static [Topic]) {
    characters::register(rhai);
    comparisons::register(rhai);
    dates::register_operators(rhai);
    guards::register(rhai);
    joins::register(rhai);
    lists::register_overrides(rhai);
    text::register_overrides(rhai);
    rhai.register_type_with_name::<regex::Pattern>("regex");
    for topic in topics {
        let global = topic.global.map(|make| make());
        if let Some(global) = &global {
            rhai.register_type_with_name_raw(global.type_name(), topic.name);
        }
        for function in topic.functions {
            for signature in function.signatures.iter().copied().map(Signature::parse) {
                let name = signature.name;
                let Some(global) = &global else {
                    let receiver = signature.owner.map(|owner| type_ids(owner)[0]);
                    for types in overloads(&signature, receiver) {
                        register_one(rhai, name, &types, false, function.body);
                    }
                    continue;
                };
                let unique = unique_name(topic.name, name);
                for types in overloads(&signature, Some(global.type_id())) {
                    register_one(rhai, name, &types, true, function.body);
                    register_one(rhai, &unique, &types, true, function.body);
                }
            }
        }
    }
}

fn register_one(
    rhai: &mut rhai::Engine,
    name: &str,
    types: &[TypeId],
    is_method: bool,
    body: impl Fn(&mut Call) -> Outcome + Send + Sync + 'static,
) {
    rhai.register_raw_fn(name, types, move |context, arguments| {
        with_task(|task| {
            let outcome = body(&mut Call {
                task,
                context: &context,
                arguments: &mut arguments[usize::from(is_method)..],
            });
            outcome.map_err(|failure| errors::throw(task, failure, context.call_position()))
        })
    });
}

pub fn register_embedded(rhai: &mut rhai::Engine, functions: &[host::Function]) {
    let types = [TypeId::of::<Dynamic>(); MAX_EMBEDDED_ARGUMENTS];
    for function in functions {
        for count in 0..=MAX_EMBEDDED_ARGUMENTS {
            let own = function.clone();
            register_one(rhai, &function.name, &types[..count], false, move |call| {
                let arguments = call.arguments.iter().map(|value| values::to_json(value));
                let arguments = arguments.collect::<Result<_>>()?;
                let effect = effects::function::call(&call.task.branch, &own, arguments);
                Ok(values::from_json(&call.task.wait(effect)?))
            });
        }
    }
}
