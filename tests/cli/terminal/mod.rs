//! What a person sees and types.

mod attachments;
mod blocked;
mod chat;
mod output;
mod questions;
mod sessions;
mod signals;
mod streaming;

use serde_json::json;

use crate::examples::AGENT;
use crate::support::Project;
use crate::support::model::MockModel;
use crate::support::servers::ledger;

/// A PNG image's signature and the start of its header, which is all that a mock looks at.
pub const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0";

/// The bundled scripts, with a ledger that logs to `log`.
fn agent(model: &MockModel) -> Project {
    Project::new()
        .with_bundled_scripts()
        .model(model)
        .config(json!({ "mcpServers": { "ledger": ledger("log") } }))
}
