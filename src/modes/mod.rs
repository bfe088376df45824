//! Where inputs come from, and where values go.

pub mod attachments;
pub mod batch;
pub mod chat;
pub mod eval;
pub mod lsp;
pub mod once;
pub mod plan;
mod recording;
#[cfg(feature = "temporal")]
pub mod remote;
pub mod sent;
pub mod serve;
pub mod test;
pub mod up;
pub mod view;
#[cfg(feature = "temporal")]
pub mod worker;
