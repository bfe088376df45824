//! Effects as OpenTelemetry spans in the GenAI conventions, sent as OTLP over HTTP in JSON.
//! Prompts, arguments and results are not in them.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;
use url::Url;

use crate::config::models::Provider;
use crate::data::effect::{json_of, timestamp};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::store::RunId;

const SPANS_A_REQUEST: usize = 512;
const LONGEST_DELAY: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(5);
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;

#[derive(Clone)]
pub struct Exporter(Arc<Collector>);

struct Collector {
    client: reqwest::Client,
    url: Url,
    service: String,
    ui: Arc<dyn Ui>,
    spans: Mutex<Vec<Value>>,
    sending: TaskTracker,
    warned: std::sync::Once,
}

/// One attempt's spans.
pub struct Trace {
    exporter: Exporter,
    id: String,
    root: String,
    started: i64,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

impl Exporter {
    pub fn from_environment(ui: &Arc<dyn Ui>) -> Result<Option<Self>> {
        let base = variable("OTEL_EXPORTER_OTLP_ENDPOINT");
        let base = base.map(|base| format!("{}/v1/traces", base.trim_end_matches('/')));
        let Some(url) = variable("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT").or(base) else {
            return Ok(None);
        };
        let wrong = |name: &'static str| move || format!("cannot use OTEL_EXPORTER_OTLP_{name}");
        let url = Url::parse(&url).context(Kind::Config, wrong("ENDPOINT"))?;
        let mut headers = http::HeaderMap::new();
        for pair in variable("OTEL_EXPORTER_OTLP_HEADERS")
            .unwrap_or_default()
            .split(',')
        {
            // The values are percent-encoded, and a `+` in them is a `+`.
            for (name, value) in url::form_urlencoded::parse(pair.replace('+', "%2B").as_bytes()) {
                crate::data::secret::register(&format!("otlp.{name}"), value.trim());
                headers.insert(
                    name.trim()
                        .parse::<http::HeaderName>()
                        .context(Kind::Config, wrong("HEADERS"))?,
                    value
                        .trim()
                        .parse()
                        .context(Kind::Config, wrong("HEADERS"))?,
                );
            }
        }
        let client = crate::system::http::builder(&url)
            .default_headers(headers)
            .timeout(TIMEOUT)
            .build();
        Ok(Some(Self(Arc::new(Collector {
            client: client.context(Kind::Config, wrong("ENDPOINT"))?,
            url,
            service: variable("OTEL_SERVICE_NAME").unwrap_or_else(|| "mcp-run".into()),
            ui: Arc::clone(ui),
            spans: Mutex::default(),
            sending: TaskTracker::new(),
            warned: std::sync::Once::new(),
        }))))
    }

    pub fn trace(&self) -> Trace {
        Trace {
            exporter: self.clone(),
            id: format!("{:032x}", fastrand::u128(1..)),
            root: span_id(),
            started: timestamp(),
        }
    }

    pub async fn flush(&self) {
        self.send();
        self.0.sending.close();
        self.0.sending.wait().await;
    }

    fn add(&self, span: Value) {
        let mut spans = self.0.spans.lock();
        spans.push(span);
        let waiting = spans.len();
        drop(spans);
        if waiting >= SPANS_A_REQUEST {
            self.send();
        } else if waiting == 1 {
            let exporter = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(LONGEST_DELAY).await;
                exporter.send();
            });
        }
    }

    fn send(&self) {
        let collector = Arc::clone(&self.0);
        let spans = std::mem::take(&mut *collector.spans.lock());
        if spans.is_empty() {
            return;
        }
        let mut body = json!({ "resourceSpans": [{
            "resource": { "attributes": attributes(json!({ "service.name": collector.service })) },
            "scopeSpans": [{
                "scope": { "name": "mcp-run", "version": env!("CARGO_PKG_VERSION") },
                "spans": spans,
            }],
        }] });
        crate::data::secret::rewrite(&mut body, crate::data::secret::redact);
        self.0.sending.spawn(async move {
            let sent = collector
                .client
                .post(collector.url.clone())
                .json(&body)
                .send()
                .await;
            if let Err(cause) = sent.and_then(reqwest::Response::error_for_status) {
                let cause = anyhow::Error::from(cause.without_url());
                let warning = format!("spans could not be exported: {cause:#}");
                collector
                    .warned
                    .call_once(|| collector.ui.show(Event::Warning(&warning)));
            }
        });
    }
}

impl Trace {
    pub fn effect(
        &self,
        request: &Value,
        result: &Value,
        error: Option<&Error>,
        started: i64,
        replayed: bool,
    ) {
        let text = |field: &str| request[field].as_str().unwrap_or_default();
        let (name, kind, mut facts) = match text("effect") {
            "chat" => {
                // Tokens that were not paid for again would be counted twice.
                let usage = if replayed {
                    &Value::Null
                } else {
                    &result["usage"]
                };
                let endpoint = Url::parse(text("endpoint")).ok();
                let provider = endpoint.as_ref().map_or("local", |url| {
                    Provider::at(url).map_or("openai_compatible", |provider| provider.name)
                });
                let facts = json!({
                    "gen_ai.operation.name": "chat",
                    "gen_ai.provider.name": provider,
                    "gen_ai.request.model": request["model"],
                    "gen_ai.request.temperature": request["temperature"],
                    "gen_ai.request.max_tokens": request["max_tokens"],
                    "gen_ai.response.finish_reasons": result.get("finish_reason").map(|r| [r]),
                    "gen_ai.usage.input_tokens": usage["prompt_tokens"],
                    "gen_ai.usage.output_tokens": usage["completion_tokens"],
                });
                (format!("chat {}", text("model")), CLIENT, facts)
            }
            "call_tool" => {
                let facts = json!({
                    "gen_ai.operation.name": "execute_tool",
                    "gen_ai.tool.name": request["tool"],
                    "mcp.method.name": "tools/call",
                    "mcp_run.server": request["server"],
                });
                (format!("execute_tool {}", text("tool")), INTERNAL, facts)
            }
            other => (other.to_owned(), INTERNAL, json!({})),
        };
        facts["mcp_run.replayed"] = replayed.into();
        let mut span = self.span(&name, kind, started, facts, error);
        span["spanId"] = span_id().into();
        span["parentSpanId"] = self.root.as_str().into();
        self.exporter.add(span);
    }

    pub fn run_ended(&self, script: &str, run: Option<RunId>, error: Option<&Error>) {
        let facts = json!({
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": script,
            "mcp_run.run": run,
        });
        let name = format!("invoke_agent {script}");
        self.exporter
            .add(self.span(&name, INTERNAL, self.started, facts, error));
    }

    fn span(
        &self,
        name: &str,
        kind: u8,
        started: i64,
        mut facts: Value,
        error: Option<&Error>,
    ) -> Value {
        facts["error.type"] = json_of(&error.map(|error| error.kind));
        json!({
            "traceId": self.id,
            "spanId": self.root,
            "name": name,
            "kind": kind,
            "startTimeUnixNano": format!("{started}000000"),
            "endTimeUnixNano": format!("{}000000", timestamp()),
            "attributes": attributes(facts),
            "status": { "code": if error.is_some() { 2 } else { 0 } },
        })
    }
}

fn span_id() -> String {
    format!("{:016x}", fastrand::u64(1..))
}

fn attributes(facts: Value) -> Vec<Value> {
    let known = facts
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, fact)| !fact.is_null());
    known
        .map(|(key, fact)| json!({ "key": key, "value": any_value(fact) }))
        .collect()
}

fn any_value(fact: &Value) -> Value {
    match fact {
        Value::Bool(_) => json!({ "boolValue": fact }),
        Value::Number(number) if number.is_f64() => json!({ "doubleValue": fact }),
        Value::Number(number) => json!({ "intValue": number.to_string() }),
        Value::Array(items) => {
            json!({ "arrayValue": { "values": Vec::from_iter(items.iter().map(any_value)) } })
        }
        _ => json!({ "stringValue": fact }),
    }
}
