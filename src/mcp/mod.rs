//! All that knows the Model Context Protocol.

mod call;
mod catalog;
mod connection;
mod oauth;
mod pool;
mod prompts;
mod questions;
mod resources;
mod schema;
mod search;
pub mod serving;
mod slot;
mod tasks;
mod transport;

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use oauth::LoginOptions;
pub use pool::Pool;
pub use prompts::describe as describe_block;
pub use schema::{prepare_arguments, signature};
pub use search::search;
pub use slot::OwnConnections;

use crate::data::error::Result;
use crate::data::message::{ChatRequest, Reply};
use crate::data::ui::Ui;

/// The run behind a tool call. Its methods are awaited inside [`Pool::call`]; if one gives an error
/// that stops the run, the call is cancelled and gives that error.
pub trait Caller: Send + Sync {
    /// Puts one question to the person, as `user.ask` does.
    fn ask<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Result<String>>;
    fn sample(&self, request: ChatRequest) -> BoxFuture<'_, Result<Reply>>;
    fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>);
}

/// What all of a pool's connections have in common.
struct Shared {
    ui: Arc<dyn Ui>,
    stopping: CancellationToken,
    /// Those that close a connection or stop a process, which shutdown waits for.
    tasks: TaskTracker,
}

impl Shared {
    fn new(ui: Arc<dyn Ui>) -> Arc<Self> {
        Arc::new(Self {
            ui,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }
}
