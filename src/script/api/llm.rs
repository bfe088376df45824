use std::collections::HashSet;

use rhai::{Array, Dynamic, Map};
use serde_json::Value;

use super::{Call, Outcome, Topic, tool_maps};
use crate::data::decision::{Menu, MenuItem};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::Reply;
use crate::data::request::{ChatRequest, Dialect, Reasoning, ToolChoice};
use crate::host::effects;
use crate::schema::numbers;
use crate::script::fiber;
use crate::script::program::Program;
use crate::script::task::Task;
use crate::script::values::{self, messages};

#[derive(Clone)]
struct Llm;

pub const OPTIONS: &[&str] = &[
    "system",
    "tools",
    "tool_choice",
    "model",
    "temperature",
    "max_tokens",
    "reasoning",
    "schema",
    "dialect",
    "extra",
    "partial",
];

pub const DECIDE_OPTIONS: &[&str] = &["question", "model"];

pub const EMBED_OPTIONS: &[&str] = &["model"];

pub const TOPIC: Topic = Topic {
    name: "llm",
    global: Some(|| Dynamic::from(Llm)),
    functions: functions! {
        /// Asks a model, and gives its reply, which can be pushed onto the history as it is.
        ///
        /// A message is `#{ role, content, attachments }`, and a string stands for a user's
        /// message. Content that is not a string is sent as JSON text. OpenAI's messages, content
        /// parts and tool definitions are read too.
        ///
        /// | option | meaning |
        /// |---|---|
        /// | `system` | the system prompt. Put the text that many calls share here, where providers cache it |
        /// | `tools` | tools from `mcp.list_tools()`, or your own `#{ name, description, input_schema }` |
        /// | `tool_choice` | `"auto"`, `"none"`, `"required"`, or a tool's name |
        /// | `model` | anything that `--model` takes |
        /// | `temperature`, `max_tokens` | passed to the provider |
        /// | `reasoning` | how hard the model thinks: `"none"`, `"low"`, `"medium"` or `"high"` |
        /// | `schema` | a JSON Schema; the validated answer is in the reply's `data`, where each `number` is a float |
        /// | `dialect` | `"native"`, `"xml"` or `"json"` |
        /// | `extra` | a map that is merged into the request's body |
        /// | `partial` | `true` gives a reply that was cut short, filtered or empty, and does not throw |
        ///
        /// An option that is `()` is left out. Passing failures are retried before anything is thrown. Half
        /// an answer throws the kind `model`, with the reply in `error.data.reply`.
        ///
        /// ```rhai
        /// let messages = [#{ role: "user", content: "Name a colour." }];
        /// messages.push(llm.chat(messages, #{ system: "Answer in one word." }));
        /// messages.push(#{ role: "user", content: "And another." });
        /// llm.chat(messages).content
        /// ```
        "llm.chat(messages: string | array | map, options?: map) -> reply" => chat,

        /// Has a model pick one of `choices` for a text. They are an array of names, or a map from each
        /// name to what it means. The options are `question`, which says what to decide, and `model`.
        /// A refusal throws. In a batch, [`--cheap`](decisions.md) makes most decisions for less.
        ///
        /// ```rhai
        /// let teams = #{ billing: "charges and refunds", shipping: "late or lost parcels" };
        /// llm.decide("I was charged twice.", teams, #{ question: "Which team should answer?" }).choice
        /// ```
        "llm.decide(text: string | array | map, choices: array | map, options?: map) -> decision" => decide,

        /// Gives a text's vector, as an array of floats, or for an array of texts one vector each.
        /// The option `model` names the model, and `embedding_model` in mcp.json is its default.
        ///
        /// ```rhai
        /// let vectors = llm.embed(["a red door", "a scarlet gate"]);
        /// vectors[0].zip(vectors[1], |a, b| a * b).reduce(|sum, x| sum + x, 0.0)
        /// ```
        "llm.embed(texts: string | array, options?: map) -> array" => embed,
    },
};

fn chat(call: &mut Call) -> Outcome {
    let options = call.options(1, OPTIONS)?;
    let mut request = read_options(options, &call.task.program)?;
    request.messages = messages::to_messages(&call.arguments[0].take())?;
    if request.messages.is_empty() {
        return Err(Error::new(Kind::Script, "`llm.chat` was given no messages").into());
    }
    let mut reply = reply_to(call.task, &mut request)?;
    Ok(value_of(&mut reply, &request))
}

/// Not inlined, since its frame would take stack while the run waits.
#[inline(never)]
fn value_of(reply: &mut Reply, request: &ChatRequest) -> Dynamic {
    if let Some((data, schema)) = reply.data.as_mut().zip(request.schema.as_ref()) {
        numbers::give_declared_types(data, schema, schema);
    }
    for made in &mut reply.message.tool_calls {
        // A server's tool gets its arguments as the model wrote them.
        let mut own_tools = request.tools.iter().filter(|it| it.server.is_empty());
        if let Some(tool) = own_tools.find(|tool| tool.name == made.name) {
            let mut arguments = Value::Object(std::mem::take(&mut made.arguments));
            numbers::give_declared_types(&mut arguments, &tool.input_schema, &tool.input_schema);
            made.arguments = serde_json::from_value(arguments).unwrap_or_default();
        }
    }
    messages::from_reply(reply)
}

/// A frame of its own for the large future, so that nothing else goes on top of it.
#[inline(never)]
fn reply_to(task: &Task, request: &mut ChatRequest) -> Result<Reply> {
    fiber::release_unused_stack();
    task.wait(effects::model::chat(&task.branch, request))
}

fn decide(call: &mut Call) -> Outcome {
    let options = call.options(2, DECIDE_OPTIONS)?;
    let text = values::to_text(&call.arguments[0].take())?;
    if text.trim().is_empty() {
        let message = "the text is empty, so `llm.decide` has nothing to decide on";
        return Err(Error::new(Kind::Script, message).into());
    }
    let menu = Menu {
        question: values::string_field(&options, "question")?,
        choices: choices(&call.arguments[1].take().flatten())?,
    };
    let model = values::string_field(&options, "model")?;
    let chosen = effects::decide::decide(&call.task.branch, &text, menu, model.as_deref());
    Ok(values::from_plain(&call.task.wait(chosen)?))
}

fn choices(given: &Dynamic) -> Result<Vec<MenuItem>> {
    let choices: Vec<_> = if given.is_map() {
        let item = |(name, meaning): (&rhai::Identifier, &Dynamic)| {
            let what = format!("the meaning of `{name}`");
            let meaning = (!meaning.is_unit()).then(|| values::as_string(meaning, &what));
            Ok(MenuItem {
                name: name.to_string(),
                meaning: meaning.transpose()?,
            })
        };
        let by_name = values::as_map(given, "`choices`")?;
        by_name.iter().map(item).collect::<Result<_>>()?
    } else {
        let item = |(index, name): (usize, &Dynamic)| {
            let name = values::as_string(name, &format!("choices[{index}]"))?;
            Ok(MenuItem {
                name,
                meaning: None,
            })
        };
        let names = values::as_array(given, "`choices`")?;
        names.iter().enumerate().map(item).collect::<Result<_>>()?
    };
    let mut seen = HashSet::new();
    let is_unfit = |name: &&String| name.trim().is_empty() || !seen.insert(name.trim().to_owned());
    let fault = match choices.iter().map(|choice| &choice.name).find(is_unfit) {
        None if choices.is_empty() => "no choices".to_owned(),
        None => return Ok(choices),
        Some(name) if name.trim().is_empty() => "a choice with an empty name".to_owned(),
        Some(name) => format!("the choice `{name}` twice"),
    };
    let message = format!("`llm.decide` was given {fault}");
    Err(Error::new(Kind::Script, message))
}

fn embed(call: &mut Call) -> Outcome {
    let options = call.options(1, EMBED_OPTIONS)?;
    let model = options.get("model");
    let model = model
        .map(|name| values::as_string(name, "`model`"))
        .transpose()?;
    let given = call.arguments[0].take().flatten();
    let is_one = !given.is_array();
    let items = if is_one {
        vec![given]
    } else {
        given.cast::<Array>()
    };
    let text = |(index, item): (usize, &Dynamic)| {
        let what = if is_one {
            "the text".to_owned()
        } else {
            format!("texts[{index}]")
        };
        match values::as_string(item, &what)? {
            blank if blank.trim().is_empty() => Err(Error::new(
                Kind::Script,
                format!("{what} is empty, so it has no vector"),
            )),
            text => Ok(text),
        }
    };
    let texts: Vec<_> = items.iter().enumerate().map(text).collect::<Result<_>>()?;
    let vectors = effects::embed::embed(&call.task.branch, model.as_deref(), &texts);
    let mut vectors = call.task.wait(vectors)?.into_iter().map(Dynamic::from_iter);
    Ok(match is_one {
        true => vectors.next().unwrap_or_default(),
        false => vectors.collect(),
    })
}

/// Fails as `llm.chat` would with that option.
pub fn try_option(name: &str, value: Dynamic, program: &Program) -> Result<()> {
    read_options(Map::from([(name.into(), value)]), program).map(drop)
}

fn read_options(options: Map, program: &Program) -> Result<ChatRequest> {
    let mut request = ChatRequest::default();
    for (name, value) in &options {
        match name.as_str() {
            "system" => request.system = Some(values::to_text(value)?),
            "model" => request.model = Some(values::as_string(value, "`model`")?),
            "tools" => request.tools = tool_maps::to_tools(value, program)?,
            "tool_choice" => request.tool_choice = Some(tool_choice(value)?),
            "temperature" => request.temperature = Some(temperature(value)?),
            "max_tokens" => {
                request.max_tokens = Some(values::as_count(value, "`max_tokens`")? as u64);
            }
            "reasoning" => request.reasoning = Some(reasoning(value)?),
            "partial" => {
                let wrong = |_| values::mismatch("`partial`", "true or false", value);
                request.partial = value.as_bool().map_err(wrong)?;
            }
            "dialect" => request.dialect = Some(dialect(value)?),
            "extra" => request.extra = values::to_fields(&*values::as_map(value, "`extra`")?)?,
            "schema" => {
                let mut schema = values::to_fields(&*values::as_map(value, "`schema`")?)?.into();
                // A model writes the fields in this order, so it can reason before it concludes.
                program.order_as_written(&mut schema);
                request.schema = Some(schema);
            }
            other => unreachable!("`{other}` is in OPTIONS, and is not read"),
        }
    }
    Ok(request)
}

fn temperature(value: &Dynamic) -> Result<f64> {
    let number = value.to_string().parse().ok();
    let number = number.filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| values::mismatch("`temperature`", "a number", value))
}

fn tool_choice(value: &Dynamic) -> Result<ToolChoice> {
    let json = values::to_json(value)?;
    let named = json.get("function").unwrap_or(&json).get("name");
    match (json.as_str(), named.and_then(Value::as_str)) {
        (Some("auto"), _) => Ok(ToolChoice::Auto),
        (Some("none"), _) => Ok(ToolChoice::None),
        (Some("required"), _) => Ok(ToolChoice::Required),
        (Some(name), _) | (None, Some(name)) => Ok(ToolChoice::Named(name.to_owned())),
        (None, None) => Err(values::mismatch("`tool_choice`", "a string", value)),
    }
}

fn reasoning(value: &Dynamic) -> Result<Reasoning> {
    serde_json::from_value(values::to_json(value)?).map_err(|_| {
        Error::new(
            Kind::Script,
            format!("{value:?} is not a level of reasoning"),
        )
        .with_hint("the levels are none, low, medium and high")
    })
}

fn dialect(value: &Dynamic) -> Result<Dialect> {
    serde_json::from_value(values::to_json(value)?).map_err(|_| {
        Error::new(Kind::Script, format!("{value:?} is not a dialect"))
            .with_hint("the dialects are native, xml and json")
    })
}
