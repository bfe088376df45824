//! The product's parsers, compiled from its own files. Depending on the library would mean making
//! them public, and instrumenting hundreds of crates that they do not use.

#![allow(
    dead_code,
    unused_imports,
    reason = "only the parsers' callers use the rest"
)]

#[path = "../../src/config"]
pub mod config {
    pub mod expand;
    pub mod models {
        pub mod prices;
        mod wire;
        pub use wire::Wire;
    }
}
#[path = "../../src/data/mod.rs"]
mod data;
#[path = "../../src/mcp/transport/events.rs"]
pub mod events;
#[path = "../../src/schema/mod.rs"]
mod schema;

#[path = "../../src/llm"]
pub mod llm {
    mod arguments;
    mod dialect;
    mod echo;
    mod failure;
    pub mod invariants;
    mod json;
    mod names;
    mod reply;
    mod request;
    mod schema;
    mod simplify;
    mod wire;
}
