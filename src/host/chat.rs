//! Model calls: their defaults, retries, and asking again for an answer that fits the schema.

use std::pin::pin;
use std::time::Duration;

use super::Branch;
use super::attempt::Patience;
use super::perform::Kept;
use crate::data::digest::Digest;
use crate::data::effect::{Effect, Json};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{ChatRequest, Dialect, Message, Reply, Role, Usage};
use crate::data::ui::{Event, Ui};
use crate::llm::{self, Model};

const SCHEMA_TRIES: u32 = 3;
const RETRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(250);
/// With these, waiting outlasts a limit that is counted by the minute.
const RATE_LIMIT_RETRIES: u32 = 7;
const FIRST_RATE_LIMIT_WAIT: Duration = Duration::from_millis(750);
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Keeps the text of branches that run side by side from being mixed on the screen.
struct NoStreaming<'a>(&'a dyn Ui);

impl Ui for NoStreaming<'_> {
    fn show(&self, event: Event<'_>) {
        if !matches!(event, Event::Text(_) | Event::Reasoning) {
            self.0.show(event);
        }
    }

    fn verbose(&self) -> bool {
        self.0.verbose()
    }
}

impl Branch {
    pub async fn chat(&self, request: ChatRequest) -> Result<Reply> {
        let cue = self.cue(Effect::Chat {
            endpoint: None,
            request: &request,
        });
        cue.or(pin!(self.answer(request))).await
    }

    pub(super) async fn answer(&self, mut request: ChatRequest) -> Result<Reply> {
        let host = &self.attempt.host;
        let model = match &request.model {
            Some(name) => host.named_model(name)?,
            None => host.default_model()?,
        };
        request.model = Some(model.name.clone());
        request.temperature = request.temperature.or(model.temperature);
        let dialect = *request.dialect.get_or_insert(model.dialect);
        if dialect == Dialect::Xml && request.tools.iter().any(|tool| !tool.server.is_empty()) {
            request.resources = match Box::pin(self.resources(None)).await {
                Err(error) if error.stops_run() => return Err(error),
                listed => listed.unwrap_or_default(),
            };
        }

        let mut usage = Usage::default();
        for _ in 1..SCHEMA_TRIES {
            let mut reply = self.reply(&model, &request, false).await?;
            usage += reply.usage;
            match fill_data(&request, &mut reply) {
                Ok(()) => return Ok(Reply { usage, ..reply }),
                Err(misfit) if misfit.kind == Kind::Schema => {
                    let correction = format!(
                        "{}\nAnswer again, with only JSON that fits the schema.",
                        misfit.message
                    );
                    request
                        .messages
                        .extend([reply.message, Message::new(Role::User, correction)]);
                }
                Err(error) => return Err(error),
            }
        }
        let reply = Box::pin(self.reply(&model, &request, true)).await?;
        usage += reply.usage;
        Ok(Reply { usage, ..reply })
    }

    /// One paid reply. On the `last_try`, a misfit is recorded as the call's failure, so that a
    /// resumed run asks again and does not replay its way to the same error.
    async fn reply(&self, model: &Model, request: &ChatRequest, last_try: bool) -> Result<Reply> {
        let step = self.step(
            Effect::Chat {
                endpoint: Some(&model.endpoint),
                request,
            },
            None,
        );
        let key = step.key;
        let live = || async move {
            let mut reply = self.send(model, request, key).await?;
            if last_try {
                fill_data(request, &mut reply)?;
            }
            Ok(reply)
        };
        let keep = |reply: &Reply| Kept {
            json: Json::of(reply),
            usage: reply.usage,
        };
        let performed = self.perform(step, live, keep).await;
        self.attempt.ui.show(Event::ModelFinished {
            result: performed.result.as_ref(),
            replayed: performed.replayed,
        });
        performed.result
    }

    async fn send(&self, model: &Model, request: &ChatRequest, key: Digest) -> Result<Reply> {
        let host = &self.attempt.host;
        let silent = NoStreaming(&*self.attempt.ui);
        let ui = if self.line.name.is_empty() {
            silent.0
        } else {
            &silent
        };
        let gate = host.throttle.gate(&model.endpoint);
        let (mut failures, mut successes) = (0, gate.successes());
        host.settings.budget.check_priced(model)?;
        loop {
            let pass = self
                .wait(Patience::Idle, pin!(gate.enter(&host.throttle.model_pace)))
                .await?;
            host.drained().map_or(Ok(()), Err)?;
            ui.show(Event::ModelStarted { model: &model.name });
            let error = match model.chat(request, key, ui).await {
                Ok(reply) => {
                    pass.succeeded();
                    *host.spent.lock() += reply.usage;
                    self.attempt.progress.lock().tally.usage += reply.usage;
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let limited = error.kind == Kind::RateLimit;
            // While other runs get through, a 429 is only a queue.
            if limited && std::mem::replace(&mut successes, gate.successes()) != successes {
                failures = 0;
            }
            let Some(wait) = wait_before_retry(&error, failures) else {
                return Err(error);
            };
            failures += 1;
            ui.show(Event::Retrying {
                error: &error,
                wait,
            });
            if limited {
                pass.was_limited(wait);
            } else {
                drop(pass);
                self.wait(Patience::Idle, pin!(tokio::time::sleep(wait)))
                    .await?;
            }
        }
    }
}

fn fill_data(request: &ChatRequest, reply: &mut Reply) -> Result<()> {
    if let Some(schema) = request
        .schema
        .as_ref()
        .filter(|_| reply.message.tool_calls.is_empty())
    {
        reply.data = Some(llm::structured(schema, &reply.message.content)?);
    }
    Ok(())
}

fn wait_before_retry(error: &Error, failures: u32) -> Option<Duration> {
    let (retries, first_wait) = match error.kind {
        Kind::RateLimit => (RATE_LIMIT_RETRIES, FIRST_RATE_LIMIT_WAIT),
        _ => (RETRIES, FIRST_WAIT),
    };
    let jittered = || first_wait.mul_f64(f64::from(1 << failures) * (0.75 + fastrand::f64() / 2.0));
    (error.transient && failures < retries)
        .then(|| error.retry_after.unwrap_or_else(jittered).min(LONGEST_WAIT))
}
