//! What the tests share.

pub mod docs;
pub mod expected;
pub mod model;
mod project;
pub mod pty;
pub mod servers;

pub use project::{Project, Ran, Running, repository, wait_for_minutes, wait_until};
