//! The command as a whole, its README, and the library.

mod embedding;
mod help;
mod one_run;
mod readme;
