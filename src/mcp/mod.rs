//! All that knows the Model Context Protocol.
//!
//! From the top: the `pool` has a `slot` for each server, whose `opener` makes a `connection` over a
//! `transport`. A failed call says whether it may have run (see `Pool::call`).

mod call;
mod caller;
mod catalog;
mod connection;
mod content;
mod last_listed;
mod link;
mod login;
mod oauth;
mod opener;
mod pool;
mod prompts;
mod questions;
mod resources;
mod response;
mod retry;
mod search;
pub mod serving;
mod shared;
mod slot;
mod tasks;
mod transport;

pub use caller::Caller;
pub use content::describe as describe_block;
pub use oauth::LoginOptions;
pub use pool::Pool;
pub use search::search;
pub use slot::OwnConnections;

/// The hint for a server whose tool asks questions in a way that 2026-07-28 no longer has.
pub const OLDER_REVISION: &str = "a tool that asks questions may need an earlier revision: put \
    \"protocol\": \"2025-11-25\" in the server's entry";
