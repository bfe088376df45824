//! CSV, JSON and xlsx files as rows. It knows no batch.

pub mod cells;
pub mod read;
