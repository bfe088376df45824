//! A batch's version: a hash of all that its rows' results depend on, apart from the rows and what
//! they read. A finished row is reused only by the version that ran it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::identity::ScriptFolder;
use super::{Common, Invocation};
use crate::data::digest::Digest;
use crate::script::Script;

/// Modules and templates by their paths from the script's folder. One that was asked for and was not
/// there has no hash.
pub type ScriptFiles = BTreeMap<String, Option<Digest>>;

/// The files that were first read while rows ran, as a template whose name is in a cell.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LateFiles {
    files: ScriptFiles,
    /// How often one of them has changed between two starts.
    edits: u64,
}

impl LateFiles {
    /// Call at a start, before the version is made.
    pub fn look_for_edits(&mut self, script: &Script) {
        let folder = ScriptFolder::of(script.path());
        let now = |path| {
            std::fs::read(folder.join(path))
                .ok()
                .map(|bytes| Digest::of(&bytes))
        };
        if self.files.iter().any(|(path, hash)| now(path) != *hash) {
            self.edits += 1;
            self.files.clear();
        }
    }

    /// A file keeps its first hash, so that an edit made while the batch runs is seen by the next start.
    pub fn add(&mut self, script: &Script, at_start: &ScriptFiles) {
        for (path, hash) in script_files(script) {
            if !at_start.contains_key(&path) {
                self.files.entry(path).or_insert(hash);
            }
        }
    }
}

/// The files on the disk that the script has asked for so far.
pub fn script_files(script: &Script) -> ScriptFiles {
    let (folder, hashes) = (
        ScriptFolder::of(script.path()),
        BTreeMap::from_iter(script.files()),
    );
    let paths = script.paths().into_iter();
    paths
        .map(|path| (folder.way_to(&path), hashes.get(&path).copied()))
        .collect()
}

pub fn version(invocation: &Invocation, vars: &Value, common: &Common, late: &LateFiles) -> Digest {
    let Invocation { script, host, .. } = invocation;
    let on_disk = script.paths();
    let mut built_in = script.files();
    built_in.retain(|(path, _)| !on_disk.contains(path));
    // A model that is configured wrongly fails when it is used.
    let names = host
        .models
        .names()
        .into_iter()
        .chain(script.named_models())
        .chain(host.models.embedding_model());
    let model = |name: String| Some((host.models.get(Some(&name)).ok()?.fingerprint(), name));
    let models = BTreeMap::from_iter(names.filter_map(model).map(|(hash, name)| (name, hash)));
    let version = Digest::of_content(&json!([
        script_files(script),
        BTreeMap::from_iter(built_in),
        late.edits,
        vars,
        host.grants.variables(),
        common.input,
        common.reading.decimal,
        json!(common.reading)["encoding"],
        invocation.variant.as_ref().map(|variant| &variant.hidden),
        host.default_model().ok().map(|model| model.fingerprint()),
        models,
    ]));
    (invocation.cascade.as_ref()).map_or(version, |cascade| version.and(&cascade.policy.0))
}
