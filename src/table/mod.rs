//! CSV, JSON and xlsx files as rows, in and out. It knows no batch, store or terminal.

pub mod cells;
pub mod read;
pub mod respelling;
pub mod write;
