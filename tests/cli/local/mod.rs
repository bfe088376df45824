//! The provider `local`, and the scripts that lead a small model.
#![cfg(feature = "local")]

mod download;
mod folders;
mod grammar;
mod hub;
mod policies;
pub mod real;
mod tiny;
