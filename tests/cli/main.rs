//! Tests of the real binary, a folder a topic.

mod batch;
mod command;
mod config;
mod eval;
mod examples;
mod journal;
mod local;
mod models;
mod plan;
mod reach;
mod same_work;
mod script;
mod serve;
mod servers;
mod support;
#[cfg(feature = "temporal")]
mod temporal;
mod terminal;
mod up;
mod view;
