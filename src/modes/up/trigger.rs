//! A script's `const TRIGGER`.

use serde_json::Value;

use super::schedule::Schedule;
use super::sender::Sender;
use crate::data::effect::timestamp;
use crate::data::error::{Error, Kind, Result, nearest};
use crate::data::message::JsonMap;
use crate::script::DeclaredTrigger;
use crate::system::paths::Glob;

pub const EXAMPLES: &str = r#"write `const TRIGGER = #{ every: "15 minutes" };`, or #{ schedule: "0 6 * * 1-5", zone: "Europe/Oslo" }, #{ webhook: "github", secret: "HOOK_SECRET" } or #{ files: "inbox/*.pdf" }"#;
const MAX_WAITING: u32 = 100_000;
const MAX_PER_MINUTE: u32 = 600_000;

/// The field that names each kind, and the others that it takes.
const KINDS: [(&str, &[&str]); 4] = [
    ("schedule", &["zone"]),
    ("every", &[]),
    ("webhook", &["secret", "max_waiting", "max_per_minute"]),
    ("files", &["max_waiting"]),
];

pub enum Trigger {
    Schedule(Schedule),
    Webhook(Webhook),
    Files { pattern: String, max_waiting: u32 },
}

pub struct Webhook {
    pub sender: Sender,
    /// The name of the variable that has the secret.
    pub variable: String,
    pub max_waiting: u32,
    pub max_per_minute: u32,
}

impl Trigger {
    pub fn of((declared, location): &DeclaredTrigger) -> Result<Self> {
        let literal = "it must be made of literals and constants, since it is read without running the script";
        let fields = declared.as_object().ok_or_else(|| literal.to_owned());
        fields.and_then(Self::read).map_err(|fault| {
            let mut error = Error::new(Kind::Syntax, format!("TRIGGER: {fault}"));
            error.location.clone_from(location);
            error.with_hint(EXAMPLES)
        })
    }

    fn read(fields: &JsonMap) -> Result<Self, String> {
        let kind = KINDS.iter().find(|(kind, _)| fields.contains_key(*kind));
        let (kind, others) =
            kind.ok_or("it needs one of `schedule`, `every`, `webhook` and `files`")?;
        if let Some(unknown) =
            (fields.keys()).find(|it| it != kind && !others.contains(&it.as_str()))
        {
            let guess =
                nearest(unknown, others.iter().copied()).map(|near| format!("; is it `{near}`?"));
            return Err(format!(
                "`{unknown}` does not go with `{kind}`{}",
                guess.unwrap_or_default()
            ));
        }
        let text = |name: &str| {
            let text = fields.get(name).and_then(Value::as_str);
            text.filter(|text| !text.trim().is_empty())
                .ok_or(format!("it needs a text as its `{name}`"))
        };
        let limit = |name: &str, default| {
            let Some(given) = fields.get(name) else {
                return Ok(default);
            };
            let given = given.as_u64().and_then(|it| u32::try_from(it).ok());
            given
                .filter(|it| *it > 0)
                .ok_or(format!("`{name}` must be a whole number above 0"))
        };
        let schedule = match *kind {
            "schedule" => {
                let zone = fields.contains_key("zone").then(|| text("zone"));
                Schedule::cron(text(kind)?, zone.transpose()?)?
            }
            "every" => Schedule::every(text(kind)?)?,
            "files" => {
                let pattern = text(kind)?.to_owned();
                let rest =
                    pattern.strip_prefix(&*Glob::new(&pattern, "**").folder.to_string_lossy());
                globset::Glob::new(rest.unwrap_or(&pattern)).map_err(|cause| cause.to_string())?;
                let max_waiting = limit("max_waiting", MAX_WAITING)?;
                return Ok(Self::Files {
                    pattern,
                    max_waiting,
                });
            }
            _ => {
                return Ok(Self::Webhook(Webhook {
                    sender: Sender::named(text(kind)?)?,
                    variable: variable(text("secret")?)?,
                    max_waiting: limit("max_waiting", MAX_WAITING)?,
                    max_per_minute: limit("max_per_minute", MAX_PER_MINUTE)?,
                }));
            }
        };
        match schedule.after(timestamp()) {
            Some(_) => Ok(Self::Schedule(schedule)),
            None => Err(format!("{:?} names no time that will come", text(kind)?)),
        }
    }

    /// When it runs, as the rest of a sentence about its script. `hook` is its webhook's address.
    pub fn describe(&self, hook: &str) -> String {
        match self {
            Self::Schedule(schedule) => {
                let ticks =
                    std::iter::successors(schedule.after(timestamp()), |it| schedule.after(*it));
                let times = Vec::from_iter(ticks.take(3).map(|tick| schedule.describe(tick)));
                format!("runs next at {}", times.join(", "))
            }
            Self::Webhook(Webhook { variable, .. }) => {
                format!("runs on POST {hook}, with the secret in {variable}")
            }
            Self::Files { pattern, .. } => format!("runs on each new file of {pattern}"),
        }
    }
}

/// The message leaves the text out, since it may be the secret itself.
fn variable(name: &str) -> Result<String, String> {
    let is_name =
        (name.bytes()).all(|it| it.is_ascii_uppercase() || it.is_ascii_digit() || it == b'_');
    match is_name && !name.starts_with(|it: char| it.is_ascii_digit()) {
        true => Ok(name.to_owned()),
        false => {
            Err("`secret` is the name of a variable, in capitals, and not the secret itself".into())
        }
    }
}
