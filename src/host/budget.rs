//! What a whole command may spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use crate::data::error::{Error, Kind, Result};
use crate::data::message::Usage;
use crate::llm::Model;

/// An amount, as `--max-tokens` and `--max-cost` take it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum SpendingLimit<T> {
    Total(T),
    Daily { per_day: T },
}

impl<T: Copy> SpendingLimit<T> {
    /// Reads an `amount`, which `/day` may follow.
    pub fn parse<E>(text: &str, amount: impl Fn(&str) -> Result<T, E>) -> Result<Self, E> {
        match text.strip_suffix("/day") {
            Some(text) => amount(text).map(|per_day| Self::Daily { per_day }),
            None => amount(text).map(Self::Total),
        }
    }

    pub fn amount(self) -> T {
        let (Self::Total(amount) | Self::Daily { per_day: amount }) = self;
        amount
    }

    pub fn is_daily(self) -> bool {
        matches!(self, Self::Daily { .. })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub time: Option<Duration>,
}

impl Budget {
    pub(super) fn deadline(&self) -> Option<Instant> {
        Instant::now().checked_add(self.time?)
    }

    /// The flags that set it.
    pub fn flags(&self) -> Vec<String> {
        let time = self.time.map(humantime::format_duration);
        let flags = [
            self.tokens.map(|tokens| format!("--max-tokens {tokens}")),
            self.cost.map(|cost| format!("--max-cost {cost}")),
            time.map(|time| format!("--max-time {}", time.to_string().replace(' ', ""))),
        ];
        flags.into_iter().flatten().collect()
    }

    pub(super) fn overspent(&self, spent: Usage) -> Option<Error> {
        let (tokens, cost) = (spent.total_tokens(), spent.cost.unwrap_or(0.0));
        let (flag, limit, used) = match (self.tokens, self.cost) {
            (Some(limit), _) if tokens >= limit => (
                "--max-tokens",
                limit.to_string(),
                format!("{tokens} tokens were used"),
            ),
            (_, Some(limit)) if cost >= limit => (
                "--max-cost",
                limit.to_string(),
                format!("the cost so far is ${cost:.4}"),
            ),
            _ => return None,
        };
        let state = match limit == "0" {
            true => "is spent".to_owned(),
            false => format!("{limit} is spent: {used}"),
        };
        let message = format!("the budget of {flag} {state}. To go on, give {flag} again");
        Some(Error::new(Kind::Halted, message))
    }

    /// Whether that much may be spent in all.
    pub fn allows(&self, usage: Usage) -> bool {
        self.tokens
            .is_none_or(|limit| usage.total_tokens() <= limit)
            && self
                .cost
                .is_none_or(|limit| usage.cost.unwrap_or(0.0) <= limit)
    }

    pub(super) fn time_is_up(&self) -> Error {
        let limit = humantime::format_duration(self.time.unwrap_or_default());
        Error::new(
            Kind::Halted,
            format!("the budget of --max-time {limit} is spent"),
        )
    }

    pub(super) fn check_priced(&self, model: &Model) -> Result<()> {
        if self.cost.is_none() || model.has_cost() {
            return Ok(());
        }
        let message = format!(
            "--max-cost cannot be kept: the model {} reports no cost and has no price",
            model.name
        );
        Err(Error::new(Kind::Config, message).with_hint(
            "add \"price\": {\"input\": 0.5, \"output\": 2}, in dollars per million tokens, to its \
             block in mcp.json, or use --max-tokens",
        ))
    }
}
