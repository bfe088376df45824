//! The remaining effects: resources, prompts, people, memory, the clock and an embedder's functions.

use std::pin::pin;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::attempt::Patience;
use super::perform::Kept;
use super::{Branch, Function};
use crate::data::digest::Digest;
use crate::data::effect::{Effect, timestamp};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{JsonMap, Message};
use crate::data::tool::{Class, Prompt, Resource, ToolResult};
use crate::data::ui::{Question, yes_or_no};
use crate::store::Store;

const READ: Option<Class> = Some(Class::Read);

impl Branch {
    async fn journaled<T, F>(
        &self,
        effect: Effect<'_>,
        class: Option<Class>,
        live: impl Fn(Digest) -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        let step = self.step(effect, class);
        let key = step.key;
        self.perform(step, || live(key), Kept::of).await.result
    }

    /// An effect that a script asks for as it is, so that recordings and the journal agree on it.
    async fn direct<T, F>(
        &self,
        effect: Effect<'_>,
        class: Option<Class>,
        live: impl Fn(Digest) -> F,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
        F: Future<Output = Result<T>>,
    {
        self.cue(effect)
            .or(pin!(self.journaled(effect, class, live)))
            .await
    }

    pub async fn list_resources(&self, server: Option<&str>) -> Result<Vec<Resource>> {
        self.cue(Effect::ListResources { server })
            .or(pin!(self.resources(server)))
            .await
    }

    pub(super) async fn resources(&self, server: Option<&str>) -> Result<Vec<Resource>> {
        let live = |_| self.attempt.host.pool.resources(server);
        self.journaled(Effect::ListResources { server }, READ, live)
            .await
    }

    pub async fn read_resource(&self, server: Option<&str>, uri: &str) -> Result<ToolResult> {
        self.cue(Effect::ReadResource { server, uri })
            .or(pin!(self.resource(server, uri)))
            .await
    }

    pub(super) async fn resource(&self, server: Option<&str>, uri: &str) -> Result<ToolResult> {
        let live = |_| self.attempt.host.pool.read_resource(server, uri);
        self.journaled(Effect::ReadResource { server, uri }, READ, live)
            .await
    }

    pub async fn list_prompts(&self, server: Option<&str>) -> Result<Vec<Prompt>> {
        let live = |_| self.attempt.host.pool.prompts(server);
        self.direct(Effect::ListPrompts { server }, READ, live)
            .await
    }

    pub async fn get_prompt(
        &self,
        server: Option<&str>,
        name: &str,
        arguments: JsonMap,
    ) -> Result<Vec<Message>> {
        let arguments = &arguments;
        let live = |_| self.attempt.host.pool.get_prompt(server, name, arguments);
        self.direct(
            Effect::GetPrompt {
                server,
                name,
                arguments,
            },
            READ,
            live,
        )
        .await
    }

    pub async fn ask(&self, question: &str) -> Result<String> {
        self.cue(Effect::Ask { question })
            .or(pin!(self.ask_text(question)))
            .await
    }

    pub(super) async fn ask_text(&self, question: &str) -> Result<String> {
        let live = |key| async move {
            let answer = self.put(key, Question::Text(question)).await?;
            answer.ok_or_else(|| self.unanswered(key, question, "TEXT"))
        };
        self.journaled(Effect::Ask { question }, None, live).await
    }

    pub async fn confirm(&self, question: &str) -> Result<bool> {
        let live = |key| async move {
            let answer = self.put(key, Question::Confirm(question)).await?;
            let answer = answer.as_deref().and_then(yes_or_no);
            answer.ok_or_else(|| self.unanswered(key, question, "yes` or `no"))
        };
        self.direct(Effect::Confirm { question }, None, live).await
    }

    fn unanswered(&self, key: Digest, question: &str, answer: &str) -> Error {
        let message = format!("a question is waiting for an answer: {question}");
        self.halt(message, Some(key), |resume| {
            format!("answer it with `{resume} --answer {answer}`")
        })
    }

    /// Saving a note twice is harmless, so it needs no guard; but it does make searches stale.
    pub async fn save_memory(&self, text: &str) -> Result<()> {
        self.line
            .keys
            .lock()
            .note_write(Digest::of_json(&text.into()));
        let live = |_| async { self.memories()?.save_memory(text).await };
        self.direct(Effect::SaveMemory { text }, None, live).await
    }

    /// The best notes first.
    pub async fn search_memory(&self, query: &str, count: usize) -> Result<Vec<String>> {
        let live = |_| async { self.memories()?.search_memory(query, count).await };
        self.direct(Effect::SearchMemory { query, count }, READ, live)
            .await
    }

    fn memories(&self) -> Result<&Store> {
        let host = &self.attempt.host;
        if host.settings.is_worker {
            let message = "`memory` stays on the submitter's machine, so a worker has none";
            return Err(Error::new(Kind::Config, message).with_hint(
                "keep the notes in an MCP server, or run the batch without --temporal",
            ));
        }
        Ok(&host.store)
    }

    /// Seconds since the Unix epoch.
    pub async fn now(&self) -> Result<f64> {
        let live = |_| async { Ok(timestamp() as f64 / 1000.0) };
        self.direct(Effect::Now, None, live).await
    }

    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        let live = |_| self.wait(Patience::Idle, Box::pin(tokio::time::sleep(duration)));
        self.direct(
            Effect::Sleep {
                seconds: duration.as_secs_f64(),
            },
            None,
            live,
        )
        .await
    }

    pub async fn call_function(&self, function: &Function, arguments: Vec<Value>) -> Result<Value> {
        let (name, arguments) = (&function.name, &arguments);
        let live = |_| async move { (function.call)(arguments) };
        self.direct(Effect::Function { name, arguments }, READ, live)
            .await
    }
}
