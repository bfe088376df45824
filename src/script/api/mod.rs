//! What scripts can call, a file a topic.
//!
//! A function is declared once, by its signatures and its doc comment. Registration, the checks,
//! the reference and the editors' definitions all come from that.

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

mod clock;
mod comparisons;
mod guards;
mod json;
mod llm;
mod mcp;
mod memory;
mod parallel;
mod prompt;
mod sandbox;
mod shapes;
mod signature;
mod text;
mod user;

use std::any::TypeId;
use std::path::PathBuf;

use rhai::{Dynamic, ImmutableString, Map, NativeCallContext};

pub use llm::{EMBED_OPTIONS, OPTIONS as CHAT_OPTIONS, try_option as try_chat_option};
pub use parallel::OPTIONS as PARALLEL_OPTIONS;
pub use sandbox::{OPTIONS as SANDBOX_OPTIONS, Sandbox};
pub use shapes::{SHAPES, field_names, shape};
pub use signature::Signature;

use super::errors::{self, Failure};
use super::task::Task;
use super::{fiber, values};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::host::{self, effects};

/// In the order of the reference.
pub const TOPICS: &[Topic] = &[
    llm::TOPIC,
    mcp::TOPIC,
    prompt::TOPIC,
    user::TOPIC,
    memory::TOPIC,
    parallel::TOPIC,
    sandbox::TOPIC,
    json::TOPIC,
    clock::TOPIC,
    text::TOPIC,
];
pub const SANDBOX_TOPICS: &[Topic] = &[sandbox::INSIDE, json::TOPIC, text::TOPIC];
/// What only a script's body sees.
pub const BODY_VARIABLES: [&str; 3] = ["input", "attachments", "state"];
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

    fn calling_file(&self) -> PathBuf {
        let at = self.context.call_position();
        self.task.program.unit_at(at).path.clone()
    }
}

pub fn unknown_option(name: &str, known: &[&str]) -> Error {
    let hint = errors::did_you_mean(name, known.iter().copied())
        .unwrap_or_else(|| format!("the options are {}", known.join(", ")));
    Error::new(Kind::Script, format!("there is no option `{name}`")).with_hint(hint)
}

/// The topic whose global has that name.
pub fn topic(global: &str) -> Option<&'static Topic> {
    let mut topics = TOPICS.iter();
    topics.find(|topic| topic.name == global && topic.global.is_some())
}

pub fn global(topics: &[Topic], name: &str) -> Option<Dynamic> {
    Some((topics.iter().find(|topic| topic.name == name)?.global?)())
}

/// Of a global's methods, or of the plain functions.
pub fn signatures(global: Option<&str>) -> impl Iterator<Item = Signature> {
    let topics = TOPICS.iter();
    let topics = topics.filter(move |topic| topic.global.map(|_| topic.name) == global);
    let functions = topics.flat_map(|topic| topic.functions);
    let texts = functions.flat_map(|function| function.signatures);
    texts.copied().map(Signature::parse)
}

pub fn has_method(global: &str, name: &str) -> bool {
    signatures(Some(global)).any(|signature| signature.name == name)
}

/// A name for a global's method that is no keyword and no script's function.
pub fn unique_name(global: &str, method: &str) -> String {
    format!("{global}__{method}")
}

/// Undoes [`unique_name`].
pub fn written_name(name: &str) -> &str {
    match name.split_once("__") {
        Some((global, method)) if topic(global).is_some() => method,
        _ => name,
    }
}

pub fn register(rhai: &mut rhai::Engine, topics: &'static [Topic]) {
    comparisons::register(rhai);
    guards::register(rhai);
    mcp::register_unread_listing(rhai);
    text::register_overrides(rhai);
    for topic in topics {
        let global = topic.global.map(|make| make());
        if let Some(global) = &global {
            rhai.register_type_with_name_raw(global.type_name(), topic.name);
        }
        for function in topic.functions {
            for signature in function.signatures.iter().copied().map(Signature::parse) {
                let mut names = vec![signature.name.to_owned()];
                names.extend(
                    global
                        .iter()
                        .map(|_| unique_name(topic.name, signature.name)),
                );
                let receiver = global.as_ref().map(Dynamic::type_id);
                for types in signature.overloads(receiver) {
                    for name in &names {
                        register_one(rhai, name, &types, global.is_some(), function.body);
                    }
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
        fiber::with_task(|task| {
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
