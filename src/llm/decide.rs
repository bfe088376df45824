//! A decision: one model call whose answer is one of a menu's choices.
//!
//! An endpoint for decisions and the local model give each choice's probability themselves. Any other
//! model is held to a schema, and `logprobs` reads the probabilities from its reply.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::limits::Observer;
use super::logprobs::{self, Token};
use super::model::Model;
use super::reply::{Counts, Raw, refused};
use super::{failure, in_process, json, response, structured};
use crate::config::models::prices::Billing;
use crate::data::decision::{Deciding, DecisionApi, Menu, MenuItem};
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{JsonMap, Message, Reply, Role, Usage};
use crate::data::request::ChatRequest;
use crate::data::ui::Ui;

const USUAL_QUESTION: &str = "Which of the choices fits the text best?";
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Deserialize)]
struct Answers<'a> {
    answers: Value,
    #[serde(default, borrow)]
    usage: Raw<'a>,
}

impl Model {
    /// The call that puts `menu` to this model. The reply's `data` has the `choice`.
    pub fn decision(&self, text: &str, menu: &Arc<Menu>) -> ChatRequest {
        let mut request = ChatRequest {
            messages: vec![Message::new(Role::User, text)],
            decision: Some(Deciding {
                api: self.decisions,
                menu: Arc::clone(menu),
            }),
            // The likeliest choice is wanted, and the same one each time.
            temperature: Some(0.0),
            ..ChatRequest::default()
        };
        if !self.is_remote() {
            request.system = Some(instructions(menu, "Answer with the choice's name alone."));
        } else if self.decisions.is_none() {
            let form = r#"Answer with JSON alone: {"choice": "the choice's name"}"#;
            request.system = Some(instructions(menu, form));
            request.schema = Some(json!({
                "type": "object",
                "properties": { "choice": { "type": "string", "enum": Vec::from_iter(menu.names()) } },
                "required": ["choice"],
                "additionalProperties": false,
            }));
        }
        self.complete(&mut request);
        request
    }

    pub(super) async fn decide_locally(
        &self,
        request: &ChatRequest,
        menu: &Menu,
        ui: &dyn Ui,
    ) -> Result<Reply> {
        let body = json!({ "messages": [
            { "role": "system", "content": request.system },
            { "role": "user", "content": text_of(request) },
        ] });
        self.show_request(body.to_string().as_bytes(), ui);
        let names = Vec::from_iter(menu.names().map(str::to_owned));
        let (probabilities, usage) = in_process::choose(&self.name, body, &names, ui).await?;
        let likeliest = names.iter().zip(&probabilities);
        let likeliest = likeliest.max_by(|a, b| a.1.total_cmp(b.1));
        let (choice, _) = likeliest.expect("a menu has choices");
        let usage = self.priced(usage, Billing::default());
        Ok(reply(choice, probabilities.clone(), usage))
    }

    pub(super) async fn decide_at(
        &self,
        (remote, api): (&Endpoint, DecisionApi),
        request: &ChatRequest,
        menu: &Menu,
        ui: &dyn Ui,
        observer: &dyn Observer,
    ) -> Result<Reply> {
        let (path, fields) = question(api, text_of(request), menu);
        let body = self.body_with(fields, ui);
        let sent = remote.send(path, body.clone(), observer).await;
        let answer = sent.map_err(|error| match error.status {
            Some(404 | 405) => error.with_hint(format!(
                "if the endpoint has no {path} for this model, take `decisions` out of its block"
            )),
            _ => error,
        })?;
        let answer = response::document(answer, remote.timeout, MAX_ANSWER_BYTES).await?;
        let Answers { answers, usage } = serde_json::from_slice(&answer)
            .map_err(|_| failure::in_reply(&String::from_utf8_lossy(&answer)))?;
        let mut counts = Counts::default();
        counts.add(usage);
        let usage = self.priced(counts.usage(body.len(), 0, true), counts.billing);
        self.observe(body.len(), usage);
        read_answer(api, &answers, menu, usage).map_err(|mut error| {
            error.usage = usage;
            error
        })
    }
}

/// What rows share comes first, where providers cache it.
fn instructions(menu: &Menu, form: &str) -> String {
    let line = |MenuItem { name, meaning }: &MenuItem| match meaning {
        Some(meaning) => format!("- {name}: {meaning}\n"),
        None => format!("- {name}\n"),
    };
    format!(
        "The user gives you a text. {}\n\nThe choices:\n{}\n{form}",
        menu.question.as_deref().unwrap_or(USUAL_QUESTION),
        String::from_iter(menu.choices.iter().map(line)),
    )
}

fn text_of(request: &ChatRequest) -> &str {
    request.messages.first().map_or("", |said| &said.content)
}

/// The path and the body.
fn question(api: DecisionApi, text: &str, menu: &Menu) -> (&'static str, Value) {
    let instructions = menu.question.as_deref().unwrap_or(USUAL_QUESTION);
    let choices = menu.choices.iter();
    match api {
        DecisionApi::Openai => {
            let choices = Vec::from_iter(choices.map(|choice| match &choice.meaning {
                Some(meaning) => json!({ "value": choice.name, "description": meaning }),
                None => json!({ "value": choice.name }),
            }));
            let asked =
                json!({ "type": "choice", "instructions": instructions, "choices": choices });
            ("/decisions", json!({ "input": text, "questions": [asked] }))
        }
        DecisionApi::Systemone => {
            let criteria =
                JsonMap::from_iter(choices.map(|it| (it.name.clone(), json!(it.meaning))));
            let asked =
                json!({ "type": "choice", "instructions": instructions, "criteria": criteria });
            let body = json!({ "state": text, "questions": { "decision": asked } });
            ("/systemone", body)
        }
    }
}

fn read_answer(api: DecisionApi, answers: &Value, menu: &Menu, usage: Usage) -> Result<Reply> {
    let answer = match api {
        DecisionApi::Openai => &answers[0],
        DecisionApi::Systemone => &answers["decision"],
    };
    if answer["type"] == "refusal" {
        return Err(refused(""));
    }
    let probability = |name: &str| match &answer["probabilities"] {
        Value::Array(all) => match all.iter().find(|it| it["value"] == name) {
            Some(found) => found["probability"].as_f64(),
            None => None,
        },
        by_name => by_name[name].as_f64(),
    };
    let choice = answer["choice"].as_str();
    let choice = choice.filter(|name| menu.place_of(name).is_some() && probability(name).is_some());
    let probabilities = Vec::from_iter(menu.names().map(|name| probability(name).unwrap_or(0.0)));
    match choice {
        Some(choice) if probabilities.iter().all(|it| (0.0..=1.0).contains(it)) => {
            Ok(reply(choice, probabilities, usage))
        }
        _ => {
            let shown = json::excerpt(&answers.to_string(), 300);
            let message =
                format!("the answer is not one of the choices, with its probability: {shown}");
            Err(Error::new(Kind::Model, message))
        }
    }
}

fn reply(choice: &str, probabilities: Vec<f64>, usage: Usage) -> Reply {
    Reply {
        message: Message::new(Role::Assistant, choice),
        data: Some(json!({ "choice": choice })),
        probabilities: Some(probabilities),
        usage,
        finish_reason: "stop".into(),
    }
}

/// Those of a decision that was asked in a prompt, if `tokens` tell them.
pub fn probabilities(request: &ChatRequest, answer: &str, tokens: &[Token]) -> Option<Vec<f64>> {
    let menu = &request.decision.as_ref()?.menu;
    let data = structured(request.schema.as_ref()?, answer).ok()?;
    let chosen = menu.place_of(data["choice"].as_str()?)?;
    logprobs::probabilities(tokens, &Vec::from_iter(menu.names()), chosen)
}
