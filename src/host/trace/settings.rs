//! The `OTEL_` variables that the SDK leaves to its user, or reads with other defaults than ours.

use std::time::Duration;

use anyhow::{Context, ensure};
use http::{HeaderMap, HeaderName};
use opentelemetry::KeyValue;
use opentelemetry_otlp::Protocol;
use opentelemetry_sdk::Resource;
use url::Url;

use crate::data::secret;
use crate::data::ui::{Event, Ui};
use crate::system::http::is_loopback;

/// Half of the standard's default, since a command waits this long for a silent collector as it exits.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Settings {
    pub url: Url,
    pub headers: HeaderMap,
    pub protocol: Protocol,
    pub timeout: Duration,
}

impl Settings {
    /// `None` if no spans are wanted.
    pub fn read(ui: &dyn Ui) -> anyhow::Result<Option<Self>> {
        let Some((name, endpoint)) = exporter_variable("ENDPOINT") else {
            return Ok(None);
        };
        let headers = headers();
        if variable("OTEL_SDK_DISABLED").is_some_and(|on| on.eq_ignore_ascii_case("true")) {
            return Ok(None);
        }
        if let Some(exporters) = variable("OTEL_TRACES_EXPORTER").map(|it| it.to_lowercase())
            && !exporters.split(',').any(|it| it.trim() == "otlp")
        {
            ensure!(
                exporters == "none",
                "OTEL_TRACES_EXPORTER is `{exporters}`, and only `otlp` is supported"
            );
            return Ok(None);
        }
        let mut url = parse_endpoint(&endpoint).with_context(|| format!("cannot use {name}"))?;
        if !name.contains("TRACES") {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        Ok(Some(Self {
            url,
            headers: headers?,
            protocol: protocol(ui),
            timeout: timeout(ui),
        }))
    }
}

/// The standard takes an empty variable as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?.trim().to_owned();
    (!value.is_empty()).then_some(value)
}

/// The name and value of an exporter's setting. The one for traces wins over the one for all signals.
fn exporter_variable(setting: &str) -> Option<(String, String)> {
    ["TRACES_", ""].into_iter().find_map(|signal| {
        let name = format!("OTEL_EXPORTER_OTLP_{signal}{setting}");
        variable(&name).map(|value| (name, value))
    })
}

/// People leave the scheme out. A collector's own port is plain HTTP, and a vendor's host is HTTPS.
fn parse_endpoint(text: &str) -> anyhow::Result<Url> {
    if text.contains("://") {
        let url = Url::parse(text)?;
        ensure!(
            matches!(url.scheme(), "http" | "https"),
            "it must start with http:// or https://"
        );
        return Ok(url);
    }
    let secure = Url::parse(&format!("https://{text}"))?;
    if secure.port().is_none() && !is_loopback(&secure) {
        return Ok(secure);
    }
    Ok(Url::parse(&format!("http://{text}"))?)
}

/// Reads `a=1,b=2`. It is percent-encoded but is not a form: a `+` or an `&` stands for itself.
fn pairs(list: &str) -> impl Iterator<Item = (String, String)> {
    list.split(',').filter_map(|pair| {
        let pair = pair.trim().replace('+', "%2B").replace('&', "%26");
        let (name, value) = url::form_urlencoded::parse(pair.as_bytes()).next()?;
        Some((name.trim().to_owned(), value.trim().to_owned()))
    })
}

fn headers() -> anyhow::Result<HeaderMap> {
    let (variable, list) = exporter_variable("HEADERS").unwrap_or_default();
    let header = |(name, value): (String, String)| {
        secret::register(&format!("otlp.{name}"), &value);
        anyhow::Ok((name.parse::<HeaderName>()?, value.parse()?))
    };
    let headers: anyhow::Result<_> = pairs(&list).map(header).collect();
    headers.with_context(|| format!("{variable} is not a list of NAME=VALUE"))
}

fn protocol(ui: &dyn Ui) -> Protocol {
    let Some((name, value)) = exporter_variable("PROTOCOL") else {
        return Protocol::HttpJson;
    };
    match value.to_lowercase().as_str() {
        "http/protobuf" => return Protocol::HttpBinary,
        "http/json" => {}
        _ => ui.show(Event::Warning(&format!(
            "{name} is `{value}`, which is not supported; spans are sent as http/json"
        ))),
    }
    Protocol::HttpJson
}

fn timeout(ui: &dyn Ui) -> Duration {
    let Some((name, value)) = exporter_variable("TIMEOUT") else {
        return DEFAULT_TIMEOUT;
    };
    let milliseconds = match value.parse::<u32>() {
        // The standard's way to ask for no limit.
        Ok(0) => u32::MAX,
        Ok(milliseconds) => milliseconds,
        Err(_) => {
            let warning = format!("{name} is ignored: it is not a number of milliseconds");
            ui.show(Event::Warning(&warning));
            return DEFAULT_TIMEOUT;
        }
    };
    Duration::from_millis(milliseconds.into())
}

/// The SDK reads these too, but does not decode the attributes, and names the service otherwise.
pub fn resource() -> Resource {
    let attributes = variable("OTEL_RESOURCE_ATTRIBUTES").unwrap_or_default();
    let service = variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name));
    let attributes = pairs(&attributes).chain(service);
    Resource::builder()
        .with_service_name("mcp-run")
        .with_attributes(attributes.map(|(name, value)| KeyValue::new(name, value)))
        .build()
}
