//! Offering tools over MCP. The protocol's handlers must be `Send` and runs are not, so each request
//! crosses a channel to whoever holds the [`Requests`].

mod call;
mod handler;
mod http;
mod questions;
mod request;
mod results;
mod service;
mod stdio;

pub use http::{HttpOptions, Listener, socket_address};
pub use request::{Answer, Asked, Call, Offer, Request, Update};
pub use service::{Requests, channel};
pub use stdio::serve_stdio;
