//! The product's parsers, compiled from its own files. Depending on the library would mean making
//! them public, and instrumenting hundreds of crates that they do not use.

#![allow(
    dead_code,
    unused_imports,
    reason = "only the parsers' callers use the rest"
)]

#[path = "../../../src/config"]
pub mod config {
    pub mod expand;
    pub mod models {
        pub mod prices;
        mod wire;
        pub use wire::Wire;
    }
}
#[path = "../../../src/data/mod.rs"]
mod data;
#[path = "../../../src/mcp/transport/events.rs"]
pub mod events;
#[path = "../../../src/schema/mod.rs"]
mod schema;

#[path = "../../../src/modes/plan/line.rs"]
pub mod plan_line;
#[path = "../../../src/system"]
mod system {
    pub mod content;
    pub mod paths;
}
#[path = "../../../src/table/mod.rs"]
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

/// What a table's reader names of documents and databases. A plan is neither.
mod documents {
    use std::path::Path;

    use crate::data::error::Result;
    use crate::data::message::Attachment;

    pub const MAX_BYTES: u64 = 0;

    #[derive(Default, serde::Serialize, serde::Deserialize)]
    pub struct Document {
        pub text: Option<String>,
        pub pages: Vec<Option<String>>,
        pub attachments: Vec<Attachment>,
        pub no_text: Option<String>,
    }

    #[derive(Clone, Copy, Default)]
    pub struct Options {
        pub partial: bool,
        pub encoding: Option<&'static encoding_rs::Encoding>,
    }

    pub fn at_once() -> usize {
        1
    }

    pub fn read(_: &str, _: &[u8], _: Options) -> Result<Document> {
        unreachable!("a plan is no folder")
    }

    pub fn read_file(_: &str, _: &Path, _: Options) -> Result<Document> {
        unreachable!("a plan is no folder")
    }

    pub mod sqlite {
        use crate::data::error::Result;
        use crate::data::message::JsonMap;

        pub struct Sqlite<'a> {
            pub name: &'a str,
            pub path: &'a std::path::Path,
            pub statement: &'a str,
            pub parameters: &'a serde_json::Value,
            pub timeout: Option<std::time::Duration>,
        }

        impl Sqlite<'_> {
            pub fn query(&self, _: impl FnMut(JsonMap) -> Result<()>) -> Result<Vec<String>> {
                unreachable!("a plan is no database")
            }
        }
    }
}

#[path = "../../../src/llm"]
pub mod llm {
    mod arguments;
    mod dialect;
    mod echo;
    mod failure;
    pub mod invariants;
    mod json;
    mod logprobs;
    mod names;
    mod reply;
    mod request;
    mod schema;
    mod simplify;
    mod wire;
}
