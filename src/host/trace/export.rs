//! The SDK's exporter, on our HTTP client. The SDK batches and retries on a thread of its own. It
//! reports no loss, so this file does.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Once};

use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{
    BatchConfigBuilder, BatchSpanProcessor, SdkTracerProvider, SpanData, SpanExporter,
};
use parking_lot::Mutex;
use reqwest::StatusCode;
use tokio::runtime::Runtime;

use super::settings::{self, Settings};
use crate::data::ui::{Event, Ui};

/// A batch or a replay makes spans far faster than the services that the standard's 2,048 is for.
const QUEUE_SIZE: usize = 16_384;

/// What became of the spans.
pub struct Delivery {
    ui: Arc<dyn Ui>,
    ended: AtomicUsize,
    /// The spans whose export is over, whether or not it worked.
    settled: AtomicUsize,
    /// Why the last request failed. The SDK's own error leaves that out.
    cause: Mutex<Option<String>>,
    warned: Once,
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery").finish_non_exhaustive()
    }
}

impl Delivery {
    pub fn count_span(&self) {
        self.ended.fetch_add(1, Ordering::Relaxed);
    }

    /// Warns of the spans that did not fit the queue, or were still in it at the end.
    pub fn report_unsent(&self) {
        let ended = self.ended.load(Ordering::Relaxed);
        let unsent = ended.saturating_sub(self.settled.load(Ordering::Relaxed));
        if unsent > 0 {
            self.warn(&format!(
                "the collector did not keep up, and {unsent} of {ended} were dropped"
            ));
        }
    }

    fn warn(&self, cause: &str) {
        let warning = format!("spans could not be exported: {cause}");
        self.warned
            .call_once(|| self.ui.show(Event::Warning(&warning)));
    }
}

pub fn start(
    settings: &Settings,
    ui: &Arc<dyn Ui>,
) -> anyhow::Result<(SdkTracerProvider, Arc<Delivery>)> {
    let delivery = Arc::new(Delivery {
        ui: Arc::clone(ui),
        ended: AtomicUsize::new(0),
        settled: AtomicUsize::new(0),
        cause: Mutex::default(),
        warned: Once::new(),
    });
    let client = crate::system::http::builder(&settings.url)
        .default_headers(settings.headers.clone())
        .redirect(reqwest::redirect::Policy::custom(
            crate::system::http::follow_within_origin,
        ))
        .timeout(settings.timeout)
        .build()?;
    let otlp = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_endpoint(settings.url.as_str())
        .with_protocol(settings.protocol)
        .with_timeout(settings.timeout)
        .with_http_client(Transport {
            client,
            runtime: Mutex::default(),
            delivery: Arc::clone(&delivery),
        })
        .build()?;
    let mut batches = BatchConfigBuilder::default();
    if settings::variable("OTEL_BSP_MAX_QUEUE_SIZE").is_none() {
        batches = batches.with_max_queue_size(QUEUE_SIZE);
    }
    let reporting = Reporting {
        otlp,
        delivery: Arc::clone(&delivery),
    };
    let provider = SdkTracerProvider::builder()
        .with_span_processor(BatchSpanProcessor::new(reporting, batches.build()))
        .with_resource(settings::resource())
        .build();
    Ok((provider, delivery))
}

#[derive(Debug)]
struct Reporting {
    otlp: opentelemetry_otlp::SpanExporter,
    delivery: Arc<Delivery>,
}

impl SpanExporter for Reporting {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let count = batch.len();
        let exported = self.otlp.export(batch).await;
        let cause = self.delivery.cause.lock().take();
        if let Err(error) = &exported {
            self.delivery
                .warn(&cause.unwrap_or_else(|| error.to_string()));
        }
        self.delivery.settled.fetch_add(count, Ordering::Relaxed);
        exported
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}

#[derive(Debug)]
struct Transport {
    client: reqwest::Client,
    /// Made on the SDK's thread, which has none, and where it may be dropped.
    runtime: Mutex<Option<Runtime>>,
    delivery: Arc<Delivery>,
}

impl Transport {
    fn send(&self, request: Request<Bytes>) -> anyhow::Result<Response<Bytes>> {
        let mut runtime = self.runtime.lock();
        let runtime = match &mut *runtime {
            Some(runtime) => runtime,
            none => none.insert(
                tokio::runtime::Builder::new_current_thread()
                    .enable_all()
                    .build()?,
            ),
        };
        let sent = runtime.block_on(async { self.client.execute(request.try_into()?).await });
        // The status and headers say all that the exporter acts on.
        let response = Response::from(sent.map_err(reqwest::Error::without_url)?);
        Ok(response.map(|_| Bytes::new()))
    }
}

#[async_trait::async_trait]
impl HttpClient for Transport {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let sent = self.send(request);
        *self.delivery.cause.lock() = Some(match sent.as_ref().map(Response::status) {
            Ok(status @ StatusCode::UNSUPPORTED_MEDIA_TYPE) => format!(
                "the collector answered {status}; if it takes only protobuf, \
                 set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
            ),
            Ok(status) => format!("the collector answered {status}"),
            Err(cause) => format!("{cause:#}"),
        });
        Ok(sent?)
    }
}
