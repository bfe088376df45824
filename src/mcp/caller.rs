//! What a tool call needs from the run that made it.

use futures::future::BoxFuture;

use crate::data::error::Result;
use crate::data::message::Reply;
use crate::data::request::ChatRequest;

/// The run behind a tool call. Its methods are awaited inside `Pool::call`; if one gives an error
/// that stops the run, the call is cancelled and gives that error.
pub trait Caller: Send + Sync {
    /// Puts one question to the person, as `user.ask` does.
    fn ask<'a>(&'a self, question: &'a str) -> BoxFuture<'a, Result<String>>;
    fn sample(&self, request: ChatRequest) -> BoxFuture<'_, Result<Reply>>;
    fn progress(&self, done: f64, total: Option<f64>, message: Option<&str>);
    /// The W3C trace context of this call, if spans are exported.
    fn traceparent(&self) -> Option<String>;
}
