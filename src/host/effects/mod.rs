//! What a script can ask of the world, a file for each topic.

pub mod builtin;
pub mod clock;
pub mod decide;
pub mod dispatch;
pub mod embed;
pub mod function;
pub mod memory;
pub mod model;
pub mod prompts;
pub mod rank;
pub mod resources;
pub mod tools;
pub mod user;
