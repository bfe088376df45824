//! What the process takes from its machine: a data folder, HTTP clients, threads, timers, its
//! standard streams and signals.

pub mod awake;
pub mod backoff;
pub mod content;
pub mod group;
pub mod home;
pub mod http;
pub mod marks;
pub mod memory;
pub mod output;
pub mod paths;
pub mod runtime;
pub mod signal;
pub mod wait;
pub mod warning;
pub mod workers;
