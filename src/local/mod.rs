//! The provider `local`: small models that run inside the process.

mod choices;
mod embedder;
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
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::{Mutex, oneshot};

pub use self::embedder::{Embedder, embed};
use self::engine::{Engine, Task};
use self::files::Purpose;
pub use self::hub::{DEFAULT_EMBEDDING_MODEL, DEFAULT_MODEL};
use self::request::Request;
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::message::Usage;
use crate::data::ui::{Event, Ui};

type Chunks = UnboundedSender<Result<Value>>;
type Queue = mpsc::Sender<Task>;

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
    submit(model, Task::Reply(request, chunks), ui).await?;
    let chunks = futures::stream::poll_fn(move |context| received.poll_recv(context));
    let chunks = chunks.inspect_ok(|chunk| {
        let count = |path| chunk.pointer(path).and_then(Value::as_u64);
        let cached = count("/usage/prompt_tokens_details/cached_tokens");
        show_cache_use(cached, count("/usage/prompt_tokens").unwrap_or(0), ui);
    });
    Ok(chunks.boxed())
}

/// For each of `choices`, the probability that it is the whole reply to the messages of a chat
/// completions request `body`, given that one of them is.
pub async fn choose(
    model: &str,
    body: Value,
    choices: &[String],
    ui: &dyn Ui,
) -> Result<(Vec<f64>, Usage)> {
    let (answer, answered) = oneshot::channel();
    let task = Task::Choose(Request::parse(body)?, choices.to_vec(), answer);
    submit(model, task, ui).await?;
    let (probabilities, usage) = answered.await.map_err(|_| crashed())??;
    show_cache_use(usage.cached_tokens, usage.prompt_tokens, ui);
    Ok((probabilities, usage))
}

async fn submit(model: &str, task: Task, ui: &dyn Ui) -> Result<()> {
    let mut queues = QUEUES.lock().await;
    if !queues.contains_key(model) {
        let folder = hub::locate(model, Purpose::Chat, ui).await?;
        queues.insert(model.to_owned(), start(folder)?);
    }
    if queues[model].send(task).is_err() {
        queues.remove(model);
        return Err(crashed());
    }
    Ok(())
}

fn show_cache_use(cached: Option<u64>, all: u64, ui: &dyn Ui) {
    if let Some(cached) = cached {
        let detail = format!("local: {cached} of {all} prompt tokens were cached");
        ui.show(Event::Detail(&detail));
    }
}

/// The thread is never joined, so Ctrl-C does not wait for it.
fn start(folder: PathBuf) -> Result<Queue> {
    let cores = cores()?;
    let (queue, tasks): (Queue, _) = mpsc::channel();
    let serve = move || {
        // A model that fails to load is tried again for the next request.
        while let Ok(task) = tasks.recv() {
            match cores.install(|| Engine::load(&folder)) {
                Ok(engine) => return cores.install(move || engine.serve(task, tasks)),
                Err(error) => task.fail(error),
            }
        }
    };
    std::thread::Builder::new()
        .name("local model".into())
        .spawn(serve)
        .context(Kind::Model, no_threads)?;
    Ok(queue)
}

/// A thread for each core. A panic on one drops its task, whose caller then reports a crash.
fn cores() -> Result<rayon::ThreadPool> {
    let builder = rayon::ThreadPoolBuilder::new().panic_handler(drop);
    builder.build().context(Kind::Model, no_threads)
}

fn no_threads() -> String {
    "cannot start the local model's threads".to_owned()
}

fn crashed() -> Error {
    Error::new(Kind::Model, "the local model crashed")
}

/// What an endpoint would answer with a 400.
fn bad_request(kind: Kind, message: impl Into<String>) -> Error {
    let mut error = Error::new(kind, message);
    error.status = Some(400);
    error
}
