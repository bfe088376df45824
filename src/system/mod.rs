//! What the process takes from its machine: a data folder, HTTP clients, a runtime and signals.

pub mod home;
pub mod http;
pub mod runtime;
pub mod signal;
