//! What stands in for the world in a test. Stubs answer where a recording is played back, above the
//! journal and every client, so nothing in a test can go live.

mod files;
mod model;
mod services;
mod stub;
mod tools;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

pub use files::Files;
pub use stub::{Response, Stub};

use super::attempt::{AttemptSetup, Steering};
use super::branch::Branch;
use super::shared::Host;
use super::transcript::Transcript;
use crate::data::effect::{Effect, describe, json_of};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::tool::{BUILT_IN, Tool};
use crate::data::ui::Ui;
use crate::store::Store;

/// The start of 2030, in seconds since 1970.
const DEFAULT_NOW: f64 = 1_893_456_000.0;
/// `sleep` does not wait, so a script that polls for ever would otherwise fill the memory.
const MAX_CALLS: usize = 10_000;

/// A field is `None` if the test did not give that stub.
#[derive(Default)]
pub struct Stubs {
    pub model: Option<Stub>,
    pub embed: Option<Stub>,
    pub tools: Option<Vec<(Arc<Tool>, Stub)>>,
    pub resources: Option<Vec<(String, Stub)>>,
    pub prompts: Option<Vec<(String, Stub)>>,
    pub instructions: JsonMap,
    pub http: Option<Stub>,
    pub process: Option<Stub>,
    pub sql: Option<Stub>,
    pub files: Option<Files>,
    pub answers: Option<Stub>,
    /// The notes that `memory` starts with.
    pub memory: Option<Vec<String>>,
    pub env: Option<JsonMap>,
    /// When the run starts, in seconds since 1970.
    pub now: Option<f64>,
    pub random: Option<Stub>,
    pub failed_turn_writes: Vec<Value>,
    /// False for the test's own code, which has no stubs.
    pub is_for_a_run: bool,
    calls: Mutex<Vec<Value>>,
    slept: Mutex<f64>,
    /// How many UUIDs and random numbers have been given.
    drawn: Mutex<u64>,
    notes: OnceCell<Store>,
}

impl Stubs {
    /// The root branch of an attempt whose effects these answer.
    pub fn begin(self: &Arc<Self>, host: &Arc<Host>, ui: Arc<dyn Ui>) -> Branch {
        let steering = Steering {
            transcript: Some(Arc::new(Transcript::stubbed(Arc::clone(self)))),
            failed_turn_writes: self.failed_turn_writes.clone(),
            ui: Some(ui),
            ..Steering::default()
        };
        let setup = AttemptSetup {
            steering,
            ..AttemptSetup::default()
        };
        Branch::begin(host, setup)
    }

    /// As [`Self::begin`], for a run that the test on `test` starts.
    pub fn begin_within(self: &Arc<Self>, test: &Branch) -> Branch {
        self.begin(&test.attempt.host, Arc::clone(&test.attempt.ui))
    }

    /// What the run has asked of the world, in order.
    pub fn calls(&self) -> Vec<Value> {
        self.calls.lock().clone()
    }

    /// The effect's result. `None` for one that only leads to other effects, which come here in turn.
    pub(super) async fn answer(&self, effect: Effect<'_>) -> Option<Result<Value>> {
        if self.calls.lock().len() >= MAX_CALLS {
            let hint = "`sleep` does not wait in a test: have a stub give what ends the loop";
            let message = format!("the script makes more than {MAX_CALLS} calls");
            return Some(Err(failure(message).with_hint(hint)));
        }
        Some(match effect {
            Effect::CallTool { server: None, .. } | Effect::Rank { .. } => return None,
            Effect::CallTool {
                server: Some(BUILT_IN),
                tool,
                arguments,
            } => self.built_in(tool, arguments).await.map(|it| json_of(&it)),
            Effect::CallTool {
                server: Some(server),
                tool,
                arguments,
            } => self.call_tool(server, tool, arguments).await,
            Effect::Chat { request, .. } => self.chat(request).await,
            Effect::Decide { text, menu, model } => self.decide(text, menu, model).await,
            Effect::Embed { texts, model, .. } => self.embeddings(texts, model).await,
            Effect::ListTools { server } => self.list_tools(server),
            Effect::ListResources { server } => self.list_resources(server),
            Effect::ReadResource { uri, .. } => self.read_resource(uri).await,
            Effect::ListPrompts { server } => self.list_prompts(server),
            Effect::GetPrompt {
                name, arguments, ..
            } => self.get_prompt(name, arguments).await,
            Effect::Instructions => Ok(self.instructions.clone().into()),
            Effect::Ask { question } => self.ask(question).await,
            Effect::Confirm { question } => self.confirm(question).await,
            Effect::SaveMemory { text } => self.save_note(text).await,
            Effect::SearchMemory { query, count } => self.search_notes(query, count).await,
            Effect::Variable { name } => self.variable(name),
            Effect::Now => Ok((self.now.unwrap_or(DEFAULT_NOW) + *self.slept.lock()).into()),
            Effect::Sleep { seconds } => {
                self.note("sleep", json!({ "seconds": seconds }));
                *self.slept.lock() += seconds;
                Ok(Value::Null)
            }
            Effect::Uuid => Ok(format!("00000000-0000-4000-8000-{:012}", self.draw()).into()),
            Effect::Random => self.random_number().await,
            // These are steps of live work, or an embedding program's functions.
            Effect::FindTool { .. }
            | Effect::Index { .. }
            | Effect::Route { .. }
            | Effect::Function { .. } => {
                let call = describe(&json_of(&effect));
                Err(failure(format!("a test cannot stub {call}")))
            }
        })
    }

    fn draw(&self) -> u64 {
        let mut drawn = self.drawn.lock();
        *drawn += 1;
        *drawn
    }

    async fn random_number(&self) -> Result<Value> {
        let Some(stub) = &self.random else {
            return Ok(fastrand::Rng::with_seed(self.draw()).f64().into());
        };
        let number = stub.respond(Value::Null, Kind::Script).await?;
        match number.as_f64().filter(|it| (0.0..1.0).contains(it)) {
            Some(number) => Ok(number.into()),
            None => Err(stub.misfit("a number from 0 up to 1", &number)),
        }
    }

    /// Adds a call to `run.calls`, and gives its arguments back.
    fn note(&self, name: &str, arguments: Value) -> Value {
        let call = json!({ "name": name, "arguments": arguments });
        self.calls.lock().push(call);
        arguments
    }

    /// `stub`, if the test gave it. Otherwise the test fails, and is told to add `example`.
    fn require<'a, T>(&self, stub: Option<&'a T>, call: &str, example: &str) -> Result<&'a T> {
        stub.ok_or_else(|| {
            let hint = match self.is_for_a_run {
                true => format!("give `test::run` the stub {example}"),
                false => format!("run this code with stubs: test::run(|| …, #{{ {example} }})"),
            };
            failure(format!("{call} has no stub")).with_hint(hint)
        })
    }
}

impl Branch {
    /// The stubs of the test that it is part of.
    pub(super) fn stubs(&self) -> Option<&Stubs> {
        self.attempt.transcript.as_ref()?.stubs()
    }

    /// In a test, fails unless that tool has a stub.
    pub fn require_tool_stub(&self, name: &str) -> Result<()> {
        self.stubs()
            .map_or(Ok(()), |stubs| stubs.tool(None, name).map(drop))
    }
}

/// Fails the test. It is a halt, so that the script cannot catch it.
fn failure(message: String) -> Error {
    Error::new(Kind::Halted, message)
}
