//! Which stored batch a command means, and what a batch remembers between attempts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::configuration::History;
use crate::data::digest::Digest;
use crate::data::error::{Context, Kind, Result};
use crate::store::batches::StoredBatch;
use crate::store::{JobId, Stopped};

/// The absolute paths of the script, the input and the output. Stored as an array.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Paths(pub String, pub String, pub String);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Name {
    Given(String),
    Paths(Paths),
    Variant { eval: JobId, variant: String },
}

/// The job's state. It only gains fields.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Modules and templates that were first read while rows ran, with their hashes. Their paths
    /// start from the script's folder.
    pub late_files: BTreeMap<String, String>,
    /// How often one of those has been edited between attempts.
    pub late_edits: u64,
    /// Hashes of the latest output files that this batch wrote, and so may replace.
    pub outputs: Vec<String>,
    /// The hash of an output, and how many finished rows it lacks the results of.
    pub output_gaps: Option<(String, u64)>,
    /// Set once the batch has been submitted to Temporal.
    pub temporal: Option<Submissions>,
    /// Of the latest attempt that was not for single rows.
    pub version: Option<Digest>,
    /// Other paths that mean this batch.
    aliases: Vec<Paths>,
    /// Of the latest attempt. `None` in formats 1 and 2.
    files: Option<Files>,
    /// False if it began in format 1 or 2, so that its rows may have the keys of those.
    pub has_plain_keys: bool,
    /// False until its first attempt in format 3.
    pub has_pinned_results: bool,
    pub configurations: History,
    /// A hash of the missing rows that the user has been told of.
    pub reported_missing: Option<Digest>,
    /// What `runs -o` needs of the input's layout.
    pub columns: Vec<String>,
    pub wants_bom: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Submissions {
    /// The id of the batch's workflow.
    pub batch: String,
    pub count: u64,
}

/// What a command says of its files.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Files {
    pub paths: Paths,
    pub script_hash: Option<Digest>,
    /// A move keeps it.
    pub input_modified: Option<SystemTime>,
}

/// All that a batch can be recognised by.
pub struct Identity {
    pub name: Option<String>,
    pub files: Files,
    /// Of the file that the output would replace.
    pub output_hash: Option<String>,
}

#[derive(Clone)]
pub struct Batch {
    pub id: JobId,
    pub name: Name,
    pub state: State,
    /// No attempt at it has begun.
    pub is_new: bool,
}

impl Identity {
    pub fn batch_name(&self) -> Name {
        let by_paths = || Name::Paths(self.files.paths.clone());
        self.name.clone().map_or_else(by_paths, Name::Given)
    }

    /// The first of `batches` that this command goes on with. A name that is used for the first time
    /// goes to the batch that the command would mean without it.
    pub fn find<'a>(&self, batches: &'a [Batch]) -> Option<&'a Batch> {
        let name = self.batch_name();
        let is_named = self.name.is_some();
        let free = || {
            batches
                .iter()
                .filter(|batch| !is_named || batch.given_name().is_none())
        };
        let has_paths =
            |batch: &&Batch| batch.known_paths().any(|paths| *paths == self.files.paths);
        (batches.iter().find(|batch| is_named && batch.name == name))
            .or_else(|| free().find(has_paths))
            .or_else(|| free().find(|batch| self.moved_from(batch).is_some()))
            .or_else(|| free().find(|batch| is_named && self.is_output_of(batch)))
    }

    pub fn is_output_of(&self, batch: &Batch) -> bool {
        (self.output_hash.as_ref()).is_some_and(|hash| batch.state.outputs.contains(hash))
    }

    /// Where the batch's files were, if ours are the same ones in another place.
    pub fn moved_from<'a>(&self, batch: &'a Batch) -> Option<&'a Paths> {
        let Paths(script, input, output) = &self.files.paths;
        let modified = batch.files().input_modified;
        let is_same_input = modified.is_some() && modified == self.files.input_modified;
        batch
            .known_paths()
            .find(|Paths(old_script, old_input, old_output)| {
                let pairs = [
                    (old_script, script),
                    (old_input, input),
                    (old_output, output),
                ];
                // A job that makes its input in a new temporary folder each time has moved nothing.
                let was_carried = old_script != script || (old_input != input && is_same_input);
                pairs.iter().all(|(old, new)| old == new || is_gone(old))
                    && (self.is_output_of(batch)
                        || (was_carried && pairs.iter().all(|(old, new)| same_file_name(old, new))))
            })
    }

    /// Whether the batch ran our script, under any name and in any version.
    pub fn has_script_of(&self, batch: &Batch) -> bool {
        let (ours, theirs) = (&self.files, batch.files());
        ours.script_hash == theirs.script_hash || is_same_file(&theirs.paths.0, &ours.paths.0)
    }

    pub fn has_input_of(&self, batch: &Batch) -> bool {
        same_file_name(&self.files.paths.1, &batch.files().paths.1)
    }

    /// Whether the batch's writes are likely to be ours: it ran our script, or a copy of our folder.
    pub fn resembles(&self, batch: &Batch) -> bool {
        let is_copy =
            same_file_name(&self.files.paths.0, &batch.files().paths.0) && self.has_input_of(batch);
        is_copy || self.has_script_of(batch)
    }
}

impl Batch {
    pub fn read(stored: StoredBatch) -> Result<Self> {
        let damaged = || format!("{} is damaged", Stopped::Batch(stored.id));
        let state: Option<State> =
            serde_json::from_value(stored.state).context(Kind::Store, damaged)?;
        let name = serde_json::from_str(&stored.name).context(Kind::Store, damaged)?;
        Ok(Self::new(stored.id, name, state))
    }

    pub fn new(id: JobId, name: Name, state: Option<State>) -> Self {
        Self {
            id,
            name,
            is_new: state.is_none(),
            state: state.unwrap_or_else(|| State {
                has_plain_keys: true,
                has_pinned_results: true,
                ..State::default()
            }),
        }
    }

    pub fn stored(&self) -> StoredBatch {
        StoredBatch {
            id: self.id,
            name: json!(self.name).to_string(),
            state: json!(self.state),
        }
    }

    pub fn given_name(&self) -> Option<&str> {
        match &self.name {
            Name::Given(name) => Some(name),
            _ => None,
        }
    }

    /// What `runs` and `resume` take, quoted for a shell.
    pub fn label(&self) -> String {
        match self.given_name() {
            Some(name) => shell_words::quote(name).into_owned(),
            None => Stopped::Batch(self.id).to_string(),
        }
    }

    pub fn files(&self) -> Files {
        self.state.files.clone().unwrap_or_else(|| Files {
            paths: self.known_paths().next().cloned().unwrap_or_default(),
            ..Files::default()
        })
    }

    pub fn is_known_by(&self, paths: &Paths) -> bool {
        self.known_paths().any(|known| known == paths)
    }

    fn known_paths(&self) -> impl Iterator<Item = &Paths> {
        let own = match &self.name {
            Name::Paths(paths) => Some(paths),
            _ => None,
        };
        own.into_iter().chain(&self.state.aliases)
    }

    /// Makes the same command find this batch again. `name_is_free`: no other batch has its name.
    pub fn remember(&mut self, identity: &Identity, name_is_free: bool) {
        let (name, paths) = (identity.batch_name(), &identity.files.paths);
        if self.name != name && (identity.name.is_some() || !self.is_known_by(paths)) {
            let old = identity
                .moved_from(self)
                .filter(|old| *old != paths)
                .cloned();
            self.state
                .aliases
                .retain(|alias| Some(alias) != old.as_ref());
            match self.name.clone() {
                Name::Paths(own) if name_is_free && Some(&own) == old.as_ref() => self.name = name,
                Name::Paths(own) if identity.name.is_some() => {
                    self.state.aliases.push(own);
                    self.name = name;
                }
                _ => self.state.aliases.push(paths.clone()),
            }
        }
        self.state.files = Some(identity.files.clone());
    }
}

pub fn canonical(path: &Path) -> String {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    path.to_string_lossy().into_owned()
}

/// Whether `new` is the file that was at `old`, still there or moved.
pub fn is_same_file(old: &str, new: &str) -> bool {
    old == new || (same_file_name(old, new) && is_gone(old))
}

/// Also if a link has taken its place. Stdin and stdout, which have no path, are never gone.
fn is_gone(path: &str) -> bool {
    let path = Path::new(path);
    path.is_absolute() && !path.canonicalize().is_ok_and(|real| real == path)
}

fn same_file_name(a: &str, b: &str) -> bool {
    Path::new(a).file_name() == Path::new(b).file_name()
}
