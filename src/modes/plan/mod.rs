//! A plan: the writes that wait, as a file for a person to look through.

mod line;
mod read;
mod write;

pub use read::{approve, report_unsent};
pub use write::PlanFile;
