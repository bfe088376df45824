//! The replay rule: which record is an effect's, and whether it is replayed, sent or asked about.
//! Nothing here touches the world, so tests can drive it through any history.

mod history;
mod keys;
#[cfg(test)]
mod properties;
mod verdict;
mod writes;

pub use history::{Claim, History};
pub use keys::{Keys, Request};
pub use verdict::{Situation, Verdict, decide};
pub use writes::{Guard, Standing, Unsettled};
