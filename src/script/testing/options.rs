//! Reads the options of `test::run`.

use std::sync::Arc;

use futures::FutureExt;
use rhai::{Array, Dynamic, FnPtr, Map};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::data::error::{Error, Kind, Result};
use crate::data::tool::Tool;
use crate::host::stubs::{Files, Response, Stub, Stubs};
use crate::script::api::unknown_option;
use crate::script::loaded::Inputs;
use crate::script::test_file::OPTIONS;
use crate::script::values::{self, date::Date};

/// What may describe a tool, beside its closure in `run`.
const ABOUT_A_TOOL: [&str; 5] = [
    "description",
    "input_schema",
    "annotations",
    "server",
    "own_name",
];

/// A call of one of the test's closures, which only the test's own task can make.
pub struct ClosureCall {
    pub closure: FnPtr,
    pub argument: Value,
    pub outcome: oneshot::Sender<Result<Value>>,
}

pub struct Reader(pub mpsc::UnboundedSender<ClosureCall>);

impl Reader {
    pub fn read(&self, options: &Map) -> Result<(Inputs, Stubs)> {
        let mut inputs = Inputs {
            input: "".into(),
            attachments: Vec::new(),
            state: Value::Null,
            vars: Arc::default(),
            keep_state: true,
        };
        let mut stubs = Stubs::default();
        stubs.is_for_a_run = true;
        for (name, value) in options {
            let (name, what) = (name.as_str(), &*format!("`{name}`"));
            let fields = || values::to_fields(&*values::as_map(value, what)?);
            let stub = || self.stub(name.to_owned(), value).map(Some);
            match name {
                _ if !OPTIONS.contains(&name) => return Err(unknown_option(name, OPTIONS)),
                _ if value.is_unit() => {}
                "input" => inputs.input = values::to_json(value)?,
                "attachments" => {
                    inputs.attachments = typed(value, what, "an array of attachments")?
                }
                "vars" => inputs.vars = Arc::new(fields()?.into()),
                "state" => inputs.state = fields()?.into(),
                "failed_turn_writes" => stubs.failed_turn_writes = typed(value, what, "an array")?,
                "model" => stubs.model = stub()?,
                "embed" => stubs.embed = stub()?,
                "http" => stubs.http = stub()?,
                "process" => stubs.process = stub()?,
                "sql" => stubs.sql = stub()?,
                "answers" => stubs.answers = stub()?,
                "random" => stubs.random = stub()?,
                "tools" => stubs.tools = Some(self.tools(value)?),
                "resources" => stubs.resources = Some(self.by_name(name, value)?),
                "prompts" => stubs.prompts = Some(self.by_name(name, value)?),
                "instructions" => stubs.instructions = fields()?,
                "files" => stubs.files = Some(self.files(value)?),
                "memory" => stubs.memory = Some(typed(value, what, "an array of strings")?),
                "env" => stubs.env = Some(fields()?),
                "now" => stubs.now = Some(moment(value)?),
                other => unreachable!("`{other}` is in OPTIONS, and is not read"),
            }
        }
        Ok((inputs, stubs))
    }

    fn stub(&self, name: String, value: &Dynamic) -> Result<Stub> {
        let Some(items) = value.read_lock::<Array>() else {
            return Ok(Stub::always(name, self.response(value)?));
        };
        let responses = items.iter().map(|item| self.response(item));
        Ok(Stub::in_order(name, responses.collect::<Result<_>>()?))
    }

    fn response(&self, value: &Dynamic) -> Result<Response> {
        let Some(closure) = value.read_lock::<FnPtr>().map(|closure| closure.clone()) else {
            return values::to_json(value).map(Response::Value);
        };
        let calls = self.0.clone();
        Ok(Response::Closure(Arc::new(move |argument| {
            let (outcome, awaited) = oneshot::channel();
            let call = ClosureCall {
                closure: closure.clone(),
                argument,
                outcome,
            };
            // If the test has ended, the call is dropped, which ends the wait below.
            drop(calls.send(call));
            async { awaited.await.unwrap_or_else(|_| Err(Error::interrupted())) }.boxed()
        })))
    }

    fn by_name(&self, option: &str, value: &Dynamic) -> Result<Vec<(String, Stub)>> {
        let stubs = values::as_map(value, &format!("`{option}`"))?;
        let stubs = stubs.iter().map(|(name, value)| {
            let stub = self.stub(format!("{option}.{name}"), value)?;
            Ok((name.to_string(), stub))
        });
        stubs.collect()
    }

    fn tools(&self, value: &Dynamic) -> Result<Vec<(Arc<Tool>, Stub)>> {
        let tools = values::as_map(value, "`tools`")?;
        let tools = tools.iter().map(|(name, value)| {
            let fields = value.read_lock::<Map>().map(|fields| fields.clone());
            let is_described = |fields: &Map| fields.get("run").is_some_and(Dynamic::is_fnptr);
            let mut about = fields.filter(is_described).unwrap_or_default();
            let run = about.remove("run");
            if let Some(unknown) = about.keys().find(|it| !ABOUT_A_TOOL.contains(&it.as_str())) {
                return Err(unknown_option(unknown, &ABOUT_A_TOOL));
            }
            let tool = Stubs::describe_tool(name, values::to_fields(&about)?).map_err(|cause| {
                Error::new(Kind::Script, format!("cannot read `tools.{name}`: {cause}"))
            })?;
            let stub = self.stub(format!("tools.{name}"), run.as_ref().unwrap_or(value))?;
            Ok((Arc::new(tool), stub))
        });
        tools.collect()
    }

    fn files(&self, value: &Dynamic) -> Result<Files> {
        if value.is_fnptr() {
            return self.response(value).map(Files::answered_by);
        }
        let files = values::as_map(value, "`files`")?;
        let files = files.iter();
        let files = files.map(|(path, file)| Ok((path.to_string(), self.response(file)?)));
        files.collect::<Result<Vec<_>>>().map(Files::folder)
    }
}

fn typed<T: DeserializeOwned>(value: &Dynamic, what: &str, wanted: &str) -> Result<T> {
    serde_json::from_value(values::to_json(value)?)
        .map_err(|cause| Error::new(Kind::Script, format!("{what} must be {wanted}: {cause}")))
}

/// Seconds since 1970, from those, from a date, or from a time as RFC 3339 writes it.
fn moment(value: &Dynamic) -> Result<f64> {
    let date = value.read_lock::<Date>().map(|date| date.0.timestamp());
    let time = date.or_else(|| value.to_string().parse::<jiff::Timestamp>().ok());
    let seconds = time.map(|time| time.as_millisecond() as f64 / 1000.0);
    seconds.or(values::to_json(value)?.as_f64()).ok_or_else(|| {
        values::mismatch("`now`", "a date", value).with_hint(r#"write now: date("2030-01-31")"#)
    })
}
