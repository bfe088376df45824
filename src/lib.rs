//! Runs agents whose policy is a short Rhai script, on MCP servers and any OpenAI-compatible model.

mod cli;
mod config;
mod digest;
mod effect;
mod embed;
mod error;
mod home;
mod host;
mod http;
mod llm;
mod mcp;
mod message;
mod modes;
mod run;
mod runtime;
mod script;
mod secret;
mod signal;
mod store;
#[cfg(feature = "temporal")]
mod temporal;
mod terminal;
mod tool;
mod ui;

#[doc(hidden)]
pub use cli::main;
pub use embed::{Builder, Host};
pub use error::{Details, Error, Kind, Location, Result};
pub use script::Allocator;
