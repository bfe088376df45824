//! `--estimate`: a run that replays what it can, and guesses the rest from what it paid before.
//!
//! A new model call gets the reply that stood in its place, slightly changed. So the calls that depend
//! on that reply count as new too, and the others are found in the journal.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use crate::data::digest::Digest;
use crate::data::effect::json_of;
use crate::data::error::{Error, Kind, Result};
use crate::data::message::{Reply, Usage};
use crate::data::request::ChatRequest;
use crate::llm::{self, Model};
use crate::store::{PaidCall, Past, text_bytes};

/// It has no width, and no `trim` takes it off.
const CHANGE: char = '\u{200b}';
const USUAL_TOKENS_A_BYTE: f64 = 0.25;

/// For all the runs of a command.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Estimate {
    pub rows: u64,
    pub rows_with_new_calls: u64,
    /// Those of them for which no earlier run tells the cost.
    pub rows_of_unknown_cost: u64,
    pub writes_to_confirm: u64,
    #[serde(skip)]
    pub usage: Usage,
    /// It is of a batch whose model may have a Batch API.
    #[serde(skip)]
    pub may_defer: bool,
}

/// For one run.
pub(super) struct Forecast {
    /// The last attempt's calls that this one has not come to.
    ahead: VecDeque<PaidCall>,
    was_done: bool,
    typical: Option<Usage>,
    replayed: Usage,
    new: Usage,
    has_new_calls: bool,
    writes_to_confirm: u64,
}

impl Forecast {
    pub fn new(past: Past) -> Mutex<Self> {
        Mutex::new(Self {
            ahead: past.calls.into(),
            was_done: past.was_done,
            typical: past.typical,
            replayed: Usage::default(),
            new: Usage::default(),
            has_new_calls: false,
            writes_to_confirm: 0,
        })
    }

    pub fn note_replay(&mut self, key: Digest) {
        let place = self.ahead.iter().position(|call| call.key == key);
        if let Some(call) = place.and_then(|place| self.ahead.remove(place)) {
            self.replayed += call.reply.usage;
        }
    }

    /// Ends the run, at something that only doing it would tell.
    pub fn stop(&mut self, needs_confirming: bool) -> Error {
        self.has_new_calls = true;
        self.writes_to_confirm += u64::from(needs_confirming);
        Error::new(Kind::Halted, "an estimate goes no further")
    }

    pub fn stand_in(&mut self, model: &Model, request: &ChatRequest) -> Result<Reply> {
        let Some(PaidCall {
            mut reply, bytes, ..
        }) = self.ahead.pop_front()
        else {
            return Err(self.stop(false));
        };
        let (old, tokens) = (reply.usage, reply.usage.prompt_tokens as f64);
        // The tools' schemas are among the tokens, and not among the bytes.
        let tokens_a_byte = match request.tools.is_empty() {
            true => (tokens / bytes.max(1) as f64).min(1.0),
            false => USUAL_TOKENS_A_BYTE,
        };
        let added = text_bytes(&json_of(request)) as f64 - bytes as f64;
        reply.usage.prompt_tokens = (tokens + added * tokens_a_byte).round() as u64;
        let scaled =
            |cost| cost * reply.usage.total_tokens() as f64 / old.total_tokens().max(1) as f64;
        reply.usage.cost = model.cost_of(reply.usage).or(old.cost.map(scaled));
        self.new += reply.usage;
        self.has_new_calls = true;
        change(&mut reply.message.content, request.schema.as_ref());
        Ok(reply)
    }
}

fn change(content: &mut String, schema: Option<&Value>) {
    let Some(schema) = schema else {
        return content.push(CHANGE);
    };
    // Prose is taken to change, and a label from a list to stay.
    let Ok(Value::Object(mut fields)) = llm::structured(schema, content) else {
        return;
    };
    for name in Vec::from_iter(fields.keys().cloned()) {
        if let Value::String(text) = fields[&name].clone() {
            fields[&name] = format!("{text}{CHANGE}").into();
            match json_of(&fields).to_string() {
                changed if llm::structured(schema, &changed).is_ok() => *content = changed,
                _ => fields[&name] = text.into(),
            }
        }
    }
}

impl Estimate {
    /// If the run did not reach its end, what lay ahead of it counts too.
    pub(super) fn add(&mut self, forecast: &Forecast, reached_its_end: bool) {
        self.rows += 1;
        self.rows_with_new_calls += u64::from(forecast.has_new_calls);
        self.writes_to_confirm += forecast.writes_to_confirm;
        self.usage += forecast.new;
        match forecast.typical {
            _ if reached_its_end || !forecast.has_new_calls => {}
            _ if forecast.was_done => forecast
                .ahead
                .iter()
                .for_each(|call| self.usage += call.reply.usage),
            Some(typical) => {
                let mut so_far = forecast.replayed;
                so_far += forecast.new;
                self.usage += Usage {
                    prompt_tokens: typical.total_tokens().saturating_sub(so_far.total_tokens()),
                    cost: typical
                        .cost
                        .map(|cost| (cost - so_far.cost.unwrap_or(0.0)).max(0.0)),
                    ..Usage::default()
                };
            }
            None => self.rows_of_unknown_cost += 1,
        }
    }
}
