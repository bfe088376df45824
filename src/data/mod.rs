//! Plain data that every other folder shares. It knows no wire, command line or validator.

pub mod decision;
pub mod digest;
pub mod effect;
pub mod error;
pub mod grant;
pub mod message;
pub mod record;
pub mod request;
pub mod secret;
pub mod tool;
pub mod ui;
