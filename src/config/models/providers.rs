//! The provider table.

use url::Url;

use super::Wire;
use crate::data::error::{Error, Kind};

#[derive(Debug, PartialEq)]
pub struct Provider {
    pub name: &'static str,
    /// What other programs' configurations call it.
    aliases: &'static [&'static str],
    pub url: &'static str,
    /// The variables that may hold its key. Empty if it runs on the user's machine, for free.
    pub keys: &'static [&'static str],
}

#[rustfmt::skip]
pub static PROVIDERS: [Provider; 10] = [
    row("openai", &[], "https://api.openai.com/v1", &["OPENAI_API_KEY"]),
    row("anthropic", &[], "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"]),
    row("gemini", &["google", "google_genai", "google-genai"], "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY", "GOOGLE_API_KEY"]),
    row("deepseek", &[], "https://api.deepseek.com", &["DEEPSEEK_API_KEY"]),
    row("dashscope", &[], "https://dashscope.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"]),
    row("openrouter", &[], "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"]),
    row("groq", &[], "https://api.groq.com/openai/v1", &["GROQ_API_KEY"]),
    row("mistral", &["mistralai"], "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"]),
    row("ollama", &[], "http://localhost:11434/v1", &[]),
    row("lmstudio", &["lm_studio", "lm-studio"], "http://localhost:1234/v1", &[]),
];

const fn row(
    name: &'static str,
    aliases: &'static [&'static str],
    url: &'static str,
    keys: &'static [&'static str],
) -> Provider {
    Provider {
        name,
        aliases,
        url,
        keys,
    }
}

impl Provider {
    pub fn openai() -> &'static Self {
        &PROVIDERS[0]
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name);
        PROVIDERS
            .iter()
            .find(|provider| is_it(provider.name) || provider.aliases.iter().any(|a| is_it(a)))
    }

    /// The provider whose own host `url` is on.
    pub fn at(url: &Url) -> Option<&'static Self> {
        let (origin, host) = (url.origin(), url.host_str()?);
        let mut likely = PROVIDERS.iter().filter(|it| it.url.contains(host));
        likely.find(|provider| provider.base_url().origin() == origin)
    }

    pub fn base_url(&self) -> Url {
        Url::parse(self.url).expect("the table holds valid URLs")
    }

    pub fn needs_a_model(&self) -> Error {
        let name = self.name;
        Error::new(Kind::Config, format!("no {name} model is named"))
            .with_hint(format!("name one, as in `--model {name}:MODEL`"))
    }

    /// The wire that its own URL takes by default.
    pub fn wire(&self) -> Wire {
        match self.name {
            "openai" => Wire::Responses,
            "anthropic" => Wire::Messages,
            _ => Wire::Chat,
        }
    }

    pub fn is_hosted(&self) -> bool {
        !self.keys.is_empty()
    }
}

/// Azure has a host for each customer, so it is no row of the table.
pub fn is_azure(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    // Anyone can have a machine under azure.com.
    let services = [
        ".openai.azure.com",
        ".cognitiveservices.azure.com",
        ".ai.azure.com",
    ];
    services.iter().any(|service| host.ends_with(service))
        || url.path().contains("/openai/deployments/")
}
