//! What stands in for `remote` in a build without the feature `temporal`.

use std::sync::Arc;

use super::attempt::Submissions;
use super::{Options, Setting};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result};
use crate::host::Host;
use crate::run::{Outcome, Start};
use crate::script::Script;
use crate::store::JobId;

/// There never is one.
pub enum Remote {}

pub fn built_without_temporal() -> Error {
    Error::new(Kind::Usage, "this mcp-run was built without Temporal")
        .with_hint("build it with `cargo install --locked --path . --features temporal`")
}

pub async fn connect(_: &str, _: &Options, _: &Setting) -> Result<Remote> {
    Err(built_without_temporal())
}

impl Remote {
    pub fn new(
        link: Self,
        _: &Arc<Host>,
        _: JobId,
        _: Digest,
        _: &mut Submissions,
        _: Option<Submissions>,
    ) -> Self {
        link
    }

    pub async fn open(&self, _: &Script, _: &Options) -> Result<()> {
        match *self {}
    }

    pub async fn follow(&self) {
        match *self {}
    }

    pub async fn run(&self, _: Start) -> Outcome {
        match *self {}
    }

    pub async fn close(&self) {
        match *self {}
    }
}
