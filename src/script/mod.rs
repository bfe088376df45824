//! All that knows Rhai.
//!
//! Its modules import one way. From the top: `testing` runs files of tests, and `engine` sets Rhai up and loads a script, which `check`
//! looks over and `loaded` runs. `api` has what scripts call, and `errors` explains their failures.
//! A `task` is one line of a run's work, on a `fiber`. A `program` is the compiled files, each a `unit`.
//! `values`, `syntax` and the `catalog` of our functions' names know none of those.

mod allocator;
mod allowance;
mod api;
#[cfg(feature = "temporal")]
mod bundle;
mod captures;
mod catalog;
mod chain;
mod check;
mod date_text;
mod declared;
mod edits;
mod engine;
mod engines;
mod errors;
mod evaluation;
mod fiber;
mod files;
mod guide;
mod habits;
mod hints;
mod imports;
mod in_place;
mod limits;
mod live;
mod loaded;
mod long_work;
mod manual;
mod outline;
mod program;
mod sandbox;
mod signature;
mod standard;
mod syntax;
mod task;
mod templates;
mod test_file;
mod testing;
mod thrown;
mod tokens;
mod unit;
mod uses;
mod values;

pub use allocator::Allocator;
pub use check::{Meaning, NamedTool, Sort, Workspace, stands_for_unknown, without_modules};
pub use declared::DeclaredTrigger;
pub use engine::Engine;
pub use guide::guide;
pub use live::LiveScript;
pub use loaded::{Finished, Inputs, Script};
pub use manual::reference;
pub use templates::Template;
pub use test_file::{is_script_file, is_test_file};
pub use testing::{TestEngine, TestFailure};
