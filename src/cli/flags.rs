//! The flags that every subcommand takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde::de::DeserializeOwned;

use crate::config;
use crate::config::models::Wire;
use crate::data::effect::json_of;
use crate::data::error::{Error, Kind};
use crate::data::grant::Grant;
use crate::data::message::variant;
use crate::data::request::Dialect;
use crate::host::{Budget, SpendingLimit};

const SETUP: &str = "Servers and model";
const LIMITS: &str = "Budgets and approval";
const JOURNAL: &str = "Journal";
const OUTPUT: &str = "Output";

#[derive(Clone, Debug, Default, clap::Args, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct Flags {
    /// Read servers and models from this file, in place of mcp.json
    #[arg(long, global = true, value_name = "FILE", help_heading = SETUP)]
    pub config: Option<PathBuf>,
    /// A URL, a .py or .js file or a command line, in place of the file's servers (repeatable)
    #[arg(long = "server", global = true, value_name = "SERVER", help_heading = SETUP)]
    pub servers: Vec<String>,
    /// A name from the file's `models`, PROVIDER:MODEL, or a bare model
    #[arg(long, global = true, help_heading = SETUP)]
    pub model: Option<String>,
    /// Where the model is, such as http://localhost:8080/v1
    #[arg(long, global = true, value_name = "URL", help_heading = SETUP)]
    pub base_url: Option<String>,
    /// How the model is told of tools, and calls them
    #[arg(long, global = true, value_parser = one_of::<Dialect>(Dialect::NAMES), help_heading = SETUP)]
    pub dialect: Option<Dialect>,
    /// The API that the model is spoken to in [default: by its URL]
    #[arg(long, global = true, value_parser = one_of::<Wire>(Wire::NAMES), help_heading = SETUP)]
    pub wire: Option<Wire>,
    /// Put a text into the script's `vars` (repeatable)
    #[arg(long, global = true, value_name = "KEY=VALUE", value_parser = assignment, help_heading = SETUP)]
    pub set: Vec<(String, String)>,

    /// Halt once this many tokens are spent; `up` also takes N/day
    #[arg(long, global = true, value_name = "N", value_parser = |text: &str| SpendingLimit::parse(text, str::parse::<u64>), help_heading = LIMITS)]
    pub max_tokens: Option<SpendingLimit<u64>>,
    /// Halt once this many dollars are spent; `up` also takes X/day
    #[arg(long, global = true, value_name = "X", value_parser = |text: &str| SpendingLimit::parse(text, dollars), help_heading = LIMITS)]
    pub max_cost: Option<SpendingLimit<f64>>,
    /// Halt after this long, such as 90s or 2h
    #[arg(long, global = true, value_name = "T", value_parser = duration, help_heading = LIMITS)]
    pub max_time: Option<Duration>,
    /// Approve the tools that `requires_confirmation` names
    #[arg(short, long, global = true, help_heading = LIMITS)]
    pub yes: bool,
    /// Let the script reach read=PATH, write=PATH, net=HOST, run=PROGRAM or env=NAME (repeatable)
    #[arg(long, global = true, value_name = "KIND=VALUE", help_heading = LIMITS)]
    pub allow: Vec<Grant>,

    /// Send no write, and list them in this .csv, .xlsx or .jsonl file for `mcp-run apply`
    #[arg(long, global = true, value_name = "FILE", conflicts_with_all = ["no_journal", "repeat_writes", "estimate"], help_heading = JOURNAL)]
    #[serde(skip)]
    pub plan: Option<PathBuf>,
    /// Call nothing and change nothing, and say what the command would cost
    #[arg(long, global = true, conflicts_with = "no_journal", help_heading = JOURNAL)]
    #[serde(skip)]
    pub estimate: bool,
    /// Send the writes that a halt has named: those in doubt, or changed since an earlier attempt
    #[arg(long, global = true, help_heading = JOURNAL)]
    pub repeat_writes: bool,
    /// Make every read again. Model calls that do not change stay free, and no write is repeated
    #[arg(long, global = true, conflicts_with_all = ["fresh", "no_journal"], help_heading = JOURNAL)]
    #[serde(skip)]
    pub refresh: bool,
    /// Go on although a server's command, URL or settings have changed, since it is the same system
    #[arg(long, global = true, help_heading = JOURNAL)]
    #[serde(skip)]
    pub same_servers: bool,
    /// Replay nothing, and make every call again, writes too
    #[arg(long, global = true, help_heading = JOURNAL)]
    pub fresh: bool,
    /// Store nothing; the run cannot be resumed
    #[arg(long, global = true, help_heading = JOURNAL)]
    pub no_journal: bool,

    /// Write the value as JSON, whatever its type
    #[arg(long, global = true, help_heading = OUTPUT)]
    pub json: bool,
    /// Show no progress
    #[arg(short, long, global = true, conflicts_with = "verbose", help_heading = OUTPUT)]
    pub quiet: bool,
    /// Show servers' logs and wire detail too
    #[arg(short, long, global = true, help_heading = OUTPUT)]
    pub verbose: bool,
}

impl Flags {
    pub fn options(&self) -> config::Options {
        config::Options {
            config: self.config.clone(),
            servers: self.servers.clone(),
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            dialect: self.dialect,
            wire: self.wire,
        }
    }

    pub fn budget(&self) -> Budget {
        if self.estimate {
            return Budget::default();
        }
        Budget {
            tokens: self.max_tokens.map(SpendingLimit::amount),
            cost: self.max_cost.map(SpendingLimit::amount),
            time: self.max_time,
        }
    }

    /// Whether they change what a run's value depends on.
    pub fn changes_setup(&self) -> bool {
        !self.set.is_empty() || json_of(&self.options()) != json_of(&config::Options::default())
    }

    pub fn limits_spending(&self) -> bool {
        self.max_tokens.is_some() || self.max_cost.is_some()
    }

    pub fn has_daily_budget(&self) -> Result<bool, Error> {
        match (
            self.max_tokens.map(SpendingLimit::is_daily),
            self.max_cost.map(SpendingLimit::is_daily),
        ) {
            (Some(tokens), Some(cost)) if tokens != cost => Err(Error::new(
                Kind::Usage,
                "give /day to both of --max-tokens and --max-cost, or to neither",
            )),
            (tokens, cost) => Ok(tokens.or(cost).unwrap_or(false)),
        }
    }

    /// Leaves in the budget what these tokens and dollars have not used up.
    pub fn deduct(&mut self, (tokens, cost): (u64, f64)) {
        if let Some(SpendingLimit::Total(limit)) = &mut self.max_tokens {
            *limit = limit.saturating_sub(tokens);
        }
        if let Some(SpendingLimit::Total(limit)) = &mut self.max_cost {
            *limit = ((*limit - cost).max(0.0) * 1e9).round() / 1e9;
        }
    }

    /// These flags, with `earlier` saying what they leave open about what is run. Consent
    /// was given for the earlier command alone.
    pub fn over(&self, earlier: Self) -> Self {
        let now = self.clone();
        Self {
            config: now.config.or(earlier.config),
            servers: if now.servers.is_empty() {
                earlier.servers
            } else {
                now.servers
            },
            model: now.model.or(earlier.model),
            base_url: now.base_url.or(earlier.base_url),
            dialect: now.dialect.or(earlier.dialect),
            wire: now.wire.or(earlier.wire),
            max_tokens: now.max_tokens.or(earlier.max_tokens),
            max_cost: now.max_cost.or(earlier.max_cost),
            max_time: now.max_time.or(earlier.max_time),
            set: [earlier.set, now.set].concat(),
            allow: [earlier.allow, now.allow].concat(),
            json: now.json || earlier.json,
            ..now
        }
    }
}

fn one_of<T>(names: [&'static str; 3]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(names).try_map(|name| variant(&name).ok_or("it is not known"))
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(key, _)| !key.is_empty());
    parts
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("write it as KEY=VALUE")
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount >= 0.0)
        .ok_or("write an amount such as 2.50")
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or("write a time such as 90s, 2h or 7d")
}
