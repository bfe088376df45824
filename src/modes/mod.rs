//! Where inputs come from, and where values go.

pub mod attachments;
pub mod batch;
pub mod chat;
pub mod once;
pub mod plan;
mod recording;
pub mod serve;
pub mod test;
#[cfg(feature = "temporal")]
pub mod worker;
