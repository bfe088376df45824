//! The seam that every effect passes through.
//!
//! A file in `effects/` describes an effect as an `Operation`, says how it is sent, and hands both to
//! `perform`. Recording, replay, consent, approval, pacing, budgets and retries happen there.

mod approval;
mod attempt;
mod branch;
mod breaker;
mod budget;
mod cascade;
mod consent;
mod corpus;
mod deferral;
mod destinations;
pub mod effects;
mod estimate;
mod files;
mod listing;
mod operation;
mod outage;
mod outbox;
mod parallel;
mod perform;
mod replay;
mod retry;
mod send;
mod shared;
mod step;
pub mod stubs;
mod throttle;
mod trace;
pub mod transcript;
mod treatment;
mod trial;

pub use attempt::{AttemptSetup, GivenAnswer, Steering, Tally};
pub use branch::Branch;
pub use budget::{Budget, SpendingLimit};
pub use cascade::{Cascade, Route, Undecided};
pub use effects::function::Function;
pub use estimate::Estimate;
pub use outbox::{Outbox, Queued};
pub use shared::{Host, Planning, Settings};
pub use treatment::HOW_TO_APPLY;
pub use trial::Trial;
