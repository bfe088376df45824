//! The provider `local`, and the scripts that lead a small model.
#![cfg(feature = "local")]

mod decisions;
mod download;
mod embeddings;
mod folders;
mod grammar;
mod hub;
mod policies;
pub mod real;
mod tiny;
mod tiny_encoder;
