//! Talking to models.

mod blocks;
mod cases;
mod choice;
mod costs;
pub mod decide;
pub mod embed;
mod history;
mod manual;
mod pdfs;
mod real;
mod rows;
mod tls;
mod wire;
