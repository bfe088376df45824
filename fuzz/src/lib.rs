//! The product's parsers, compiled from its own files. Depending on the library would mean making
//! them public, and instrumenting hundreds of crates that they do not use.

#![allow(dead_code, reason = "only the parsers' callers use the rest")]

// A tool has room for a compiled schema, which no parser touches.
extern crate self as jsonschema;
#[derive(Debug)]
pub struct Validator;

#[path = "../../src/data"]
mod data {
    pub mod digest;
    pub mod error;
    pub mod message;
    pub mod secret;
    pub mod tool;
    pub mod ui;
}
#[path = "../../src/mcp/transport/events.rs"]
pub mod events;
#[path = "../../src/config/expand.rs"]
pub mod expand;

#[path = "../../src/llm"]
pub mod llm {
    mod arguments;
    mod dialect;
    mod echo;
    mod failure;
    pub mod invariants;
    mod json;
    mod simplify;
    mod names;
    mod reply;
}
