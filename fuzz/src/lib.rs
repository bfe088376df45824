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

#[path = "../../src/modes/plan/line.rs"]
pub mod plan_line;
#[path = "../../src/system"]
mod system {
    pub mod content;
    pub mod paths;
}
#[path = "../../src/table/mod.rs"]
pub mod table;

/// The types that a plan's line names, without the database.
mod store {
    pub type PlanId = u32;

    pub struct PlanLine {
        pub number: i64,
        pub row: i64,
        pub run: i64,
        pub content: crate::data::digest::Digest,
        pub write: Option<(crate::data::effect::State, serde_json::Value)>,
    }
}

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
