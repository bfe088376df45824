//! A server's form, put to the person a field at a time. The wording depends on the form alone, so
//! that a resumed run finds its answers in the journal.

use serde_json::{Value, json};

use crate::data::error::{Error, Kind, Result};
use crate::data::message::JsonMap;
use crate::data::ui::yes_or_no;
use crate::mcp::Caller;
use crate::schema;

const TRIES: usize = 3;
const MAX_FIELDS: usize = 100;

pub async fn answer(params: &Value, server: &str, caller: &dyn Caller) -> Result<Value> {
    let message = params["message"].as_str().unwrap_or_default();
    let mut heading = format!("The server `{server}` asks: {message}\n");
    if let Some(url) = params["url"].as_str().filter(|_| params["mode"] == "url") {
        let question = format!("{heading}It wants you to open {url}\nHave you done so?");
        return Ok(json!({ "action": consent(&question, caller).await? }));
    }
    let form = &params["requestedSchema"];
    let Some(fields) = form["properties"].as_object().filter(|f| !f.is_empty()) else {
        return Ok(match consent(&format!("{heading}Accept?"), caller).await? {
            "accept" => json!({ "action": "accept", "content": {} }),
            action => json!({ "action": action }),
        });
    };
    if fields.len() > MAX_FIELDS {
        return Err(Error::new(Kind::Limit, "the form has too many fields"));
    }
    heading += "(/decline or /cancel refuses)\n";
    let mut content = JsonMap::new();
    for (name, schema) in fields {
        let mut required = form["required"].as_array().into_iter().flatten();
        let field = Field {
            name,
            schema,
            is_required: required.any(|required| required == name),
        };
        match field.ask(&std::mem::take(&mut heading), caller).await? {
            Answer::Value(value) => content.extend(value.map(|value| (name.clone(), value))),
            Answer::Refusal(action) => return Ok(json!({ "action": action })),
        }
    }
    Ok(json!({ "action": "accept", "content": content }))
}

async fn consent(question: &str, caller: &dyn Caller) -> Result<&'static str> {
    let answer = caller.ask(&format!("{question} (yes or no)")).await?;
    Ok(match yes_or_no(&answer) {
        Some(true) => "accept",
        Some(false) => "decline",
        None => "cancel",
    })
}

enum Answer {
    Value(Option<Value>),
    Refusal(&'static str),
}

struct Field<'a> {
    name: &'a str,
    schema: &'a Value,
    is_required: bool,
}

impl Field<'_> {
    async fn ask(&self, heading: &str, caller: &dyn Caller) -> Result<Answer> {
        let mut question = format!("{heading}{}", self.question());
        for _ in 0..TRIES {
            match caller.ask(&question).await?.trim() {
                "/decline" => return Ok(Answer::Refusal("decline")),
                "/cancel" => break,
                typed => match self.read(typed) {
                    Ok(value) => return Ok(Answer::Value(value)),
                    Err(why) => question = format!("{why}\n{}", self.question()),
                },
            }
        }
        Ok(Answer::Refusal("cancel"))
    }

    fn kind(&self) -> &str {
        self.schema["type"].as_str().unwrap_or("string")
    }

    /// Each value that may be chosen, with its label.
    fn choices(&self) -> Vec<(&Value, String)> {
        let schema = self.schema.get("items").unwrap_or(self.schema);
        let titled = schema.get("oneOf").or(schema.get("anyOf"));
        let titled = titled.and_then(Value::as_array).into_iter().flatten();
        let titled = titled.filter_map(|option| Some((option.get("const")?, &option["title"])));
        let plain = schema["enum"].as_array().into_iter().flatten().enumerate();
        let plain = plain.map(|(index, value)| (value, &schema["enumNames"][index]));
        let label = |value, title: &Value| title.as_str().map_or_else(|| text(value), Into::into);
        let all = titled.chain(plain);
        all.map(|(v, title)| (v, label(v, title))).collect()
    }

    fn question(&self) -> String {
        let labels: Vec<_> = self.choices().into_iter().map(|(_, l)| l).collect();
        let mut notes = vec![match self.kind() {
            "array" if labels.is_empty() => "a list, with commas".to_owned(),
            "array" => format!("any of {}, with commas", labels.join(" | ")),
            _ if !labels.is_empty() => labels.join(" | "),
            "boolean" => "yes or no".to_owned(),
            "integer" => "a whole number".to_owned(),
            "number" => "a number".to_owned(),
            _ => self.schema["format"].as_str().unwrap_or("text").to_owned(),
        }];
        match self.schema.get("default").filter(|value| !value.is_null()) {
            Some(default) => notes.push(format!("Enter for {}", text(default))),
            None if !self.is_required => notes.push("Enter to skip".to_owned()),
            None => {}
        }
        let title = self.schema["title"].as_str().unwrap_or(self.name);
        match self.schema["description"].as_str() {
            Some(description) => format!("{title}: {description} ({})", notes.join("; ")),
            None => format!("{title} ({})", notes.join("; ")),
        }
    }

    /// The typed value, `None` to leave the field out, or what is wrong.
    fn read(&self, typed: &str) -> Result<Option<Value>, String> {
        if typed.is_empty() {
            return match self.schema.get("default").filter(|value| !value.is_null()) {
                None if self.is_required => Err("An answer is needed.".to_owned()),
                default => Ok(default.cloned()),
            };
        }
        let choices = self.choices();
        let choose = |typed: &str| {
            let exact = choices.iter().find(|(value, _)| text(value) == typed);
            let labelled = || choices.iter().find(|(_, l)| l.eq_ignore_ascii_case(typed));
            exact.or_else(labelled).map(|(value, _)| (*value).clone())
        };
        let item = |typed: &str| choose(typed.trim()).unwrap_or_else(|| typed.trim().into());
        let value = match self.kind() {
            "boolean" => yes_or_no(typed).map_or_else(|| typed.into(), Value::Bool),
            "integer" | "number" => typed.parse().map_or_else(|_| item(typed), Value::Number),
            "array" => typed.split(',').map(item).collect(),
            _ => item(typed),
        };
        let validator = schema::compile(self.schema, true);
        match validator.and_then(|it| {
            it.faults(&value, |fault| fault.to_string())
                .into_iter()
                .next()
        }) {
            Some(_) if !choices.is_empty() && self.kind() != "array" => {
                Err(format!("{value} is not one of the choices."))
            }
            Some(why) => Err(format!("{why}.")),
            _ => Ok(Some(value)),
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}
