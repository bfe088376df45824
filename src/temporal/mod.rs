//! All that knows Temporal.
//!
//! Each attempt at a row is a workflow with one activity. The row's journal goes out with it, grows
//! in the activity's heartbeat details (`lease`), and comes back with its result. One more workflow
//! for the whole batch holds its script and its limits, and adds up what the workers have spent.

mod batch;
mod client;
mod lease;
mod messages;
mod payload;
mod row;
mod workflows;

pub use client::{Temporal, unique};
pub use lease::Lease;
pub use messages::{Change, Ending, Order, Report, Terms};
pub use row::EncodedOrder;
