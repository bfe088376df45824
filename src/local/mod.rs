//! The provider `local`: a small model that runs inside the process.

mod engine;
mod files;
mod generation;
mod grammar;
mod hub;
mod network;
mod reply;
mod request;
mod sample;
mod template;
mod vocabulary;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use self::engine::Engine;
pub use self::hub::DEFAULT_MODEL;
use self::request::Request;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};

type Chunks = UnboundedSender<Result<Value>>;
type Queue = mpsc::Sender<(Request, Chunks)>;

/// The queue of each model that has been asked. Held during a download, so that there is only one.
static QUEUES: Mutex<BTreeMap<String, Queue>> = Mutex::const_new(BTreeMap::new());

/// Answers a chat completions request body with chat completion chunks, as an endpoint would.
/// `model` is a Hugging Face name or a folder. Dropping the stream stops the generation.
pub async fn complete<'a>(
    model: &str,
    body: Value,
    ui: &'a dyn Ui,
) -> Result<BoxStream<'a, Result<Value>>> {
    let request = Request::parse(body)?;
    let (chunks, mut received) = unbounded_channel();
    let mut queues = QUEUES.lock().await;
    if !queues.contains_key(model) {
        let folder = hub::locate(model, ui).await?;
        queues.insert(model.to_owned(), start(folder)?);
    }
    if queues[model].send((request, chunks)).is_err() {
        queues.remove(model);
        return Err(Error::new(Kind::Model, "the local model crashed"));
    }
    let chunks = futures::stream::poll_fn(move |context| received.poll_recv(context));
    let chunks = chunks.inspect_ok(|chunk| show_cache_use(&chunk["usage"], ui));
    Ok(chunks.boxed())
}

fn show_cache_use(usage: &Value, ui: &dyn Ui) {
    if let Some(cached) = usage["prompt_tokens_details"].get("cached_tokens") {
        let all = &usage["prompt_tokens"];
        let detail = format!("local: {cached} of {all} prompt tokens were cached");
        ui.show(Event::Detail(&detail));
    }
}

/// The thread is never joined, so Ctrl-C does not wait for it.
fn start(folder: PathBuf) -> Result<Queue> {
    let failed = || "cannot start the local model's threads".to_owned();
    let cores = rayon::ThreadPoolBuilder::new()
        .build()
        .context(Kind::Model, failed)?;
    let (queue, requests): (Queue, _) = mpsc::channel();
    let serve = move || {
        // A model that fails to load is tried again for the next request.
        while let Ok((request, chunks)) = requests.recv() {
            match cores.install(|| Engine::load(&folder)) {
                Ok(engine) => {
                    return cores.install(move || engine.serve((request, chunks), requests));
                }
                Err(error) => drop(chunks.send(Err(error))),
            }
        }
    };
    std::thread::Builder::new()
        .name("local model".into())
        .spawn(serve)
        .context(Kind::Model, failed)?;
    Ok(queue)
}

/// What an endpoint would answer with a 400.
fn bad_request(kind: Kind, message: impl Into<String>) -> Error {
    let mut error = Error::new(kind, message);
    error.status = Some(400);
    error
}
