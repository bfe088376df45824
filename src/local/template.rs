//! The model's own chat template, which turns messages and tools into its prompt.

use std::io;
use std::path::Path;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::{Kwargs, Serde};
use minijinja::{Environment, ErrorKind, context};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

use super::{bad_request, files};
use crate::data::error::{Context, Error, Kind, Result};

const NAME: &str = "chat template";
/// Far more than any prompt that fits takes. A template is downloaded code, and might not end.
const FUEL: u64 = 20_000_000;

pub struct Template {
    environment: Environment<'static>,
    /// Whether it tells the model to call tools in the one form that we decode.
    pub teaches_calls: bool,
    pub eos_token: Option<String>,
}

impl Template {
    pub fn load(folder: &Path) -> Result<Self> {
        let settings = files::read_json(folder, files::TOKENIZER_CONFIG)?;
        let source = match settings["chat_template"].as_str() {
            _ if folder.join(files::CHAT_TEMPLATE).exists() => {
                files::read_text(folder, files::CHAT_TEMPLATE)?
            }
            Some(source) => source.to_owned(),
            None => {
                let message = format!("the model in {} has no chat template", folder.display());
                return Err(Error::new(Kind::Config, message)
                    .with_hint("name a model that is trained for chat, often called `instruct`"));
            }
        };
        let teaches_calls = source.contains("<tool_call>") && !source.contains("<function=");
        let token = |name: &str| {
            let token = &settings[name];
            token
                .as_str()
                .or(token["content"].as_str())
                .map(str::to_owned)
        };
        let mut environment = environment(source).context(Kind::Config, || {
            format!("cannot read the chat template in {}", folder.display())
        })?;
        for name in ["bos_token", "eos_token"] {
            environment.add_global(name, token(name).unwrap_or_default());
        }
        Ok(Self {
            environment,
            teaches_calls,
            eos_token: token("eos_token"),
        })
    }

    pub fn render(&self, messages: &[Value], tools: &[Value]) -> Result<String> {
        let values = context! {
            messages => Serde(messages),
            tools => Serde((!tools.is_empty()).then_some(tools)),
            add_generation_prompt => true,
            enable_thinking => false,
        };
        let template = self.environment.get_template(NAME);
        template
            .and_then(|template| template.render(values))
            .map_err(|cause| {
                bad_request(
                    Kind::Model,
                    format!("the local model refused the messages: {cause}"),
                )
            })
    }
}

/// Jinja as the `transformers` library sets it up, since that is what the model was trained on.
fn environment(source: String) -> Result<Environment<'static>, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_syntax(
        SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()?,
    );
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_template_owned(NAME, source)?;
    Ok(environment)
}

/// Jinja's own filter escapes `<` and `'` for HTML.
fn to_json(value: &minijinja::Value, _layout: Kwargs) -> Result<String, minijinja::Error> {
    let mut json = Vec::new();
    value
        .serialize(&mut Serializer::with_formatter(&mut json, Spaced))
        .map_err(|cause| minijinja::Error::new(ErrorKind::InvalidOperation, cause.to_string()))?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// One line, with a space after each comma and colon, as Python writes JSON.
struct Spaced;

impl Formatter for Spaced {
    fn begin_array_value<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        out.write_all(if first { b"" } else { b", " })
    }

    fn begin_object_key<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        first: bool,
    ) -> io::Result<()> {
        self.begin_array_value(out, first)
    }

    fn begin_object_value<W: ?Sized + io::Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
