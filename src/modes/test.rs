//! Tests, which need no server or model: the functions of `*_test.rhai` files, and recordings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::recording::{Ending, Recording, RecordingDraft};
use crate::data::effect::{describe, json_of};
use crate::data::error::{Context, Error, Kind, Result};
use crate::data::ui::{Event, Ui};
use crate::host::Host;
use crate::host::stubs::Stubs;
use crate::host::transcript::{Transcript, difference};
use crate::run::{Job, JobKind};
use crate::script::{Engine, Script, TestEngine, TestFailure, is_test_file};

/// Folders that hold many files, none of them the user's own.
const PASSED_OVER: [&str; 3] = ["target", "node_modules", "venv"];

pub struct Tester<'a> {
    pub host: Arc<Host>,
    pub engine: &'a Engine,
}

/// Keeps what a test prints, which would break up the report.
#[derive(Default)]
struct Printed(Mutex<Vec<String>>);

impl Ui for Printed {
    fn show(&self, event: Event<'_>) {
        if let Event::Print(text) = event {
            self.0.lock().push(text.to_owned());
        }
    }
}

/// The files named, and the files of tests and the recordings under the folders named.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        match path.is_dir() {
            true => search(path, &mut found)
                .context(Kind::Usage, || format!("cannot search {}", path.display()))?,
            false => found.push(path.clone()),
        }
    }
    Ok(found)
}

fn search(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let mut entries = folder.read_dir()?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let (path, name) = (entry.path(), entry.file_name());
        let name = name.to_string_lossy();
        if name.starts_with('.') || PASSED_OVER.contains(&&*name) {
            continue;
        }
        if entry.file_type()?.is_dir() {
            search(&path, found)?;
        } else if is_test_file(&path) || name.ends_with(".json") && Recording::is_at(&path) {
            found.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
        }
    }
    Ok(())
}

impl Tester<'_> {
    /// Runs one test of a file, and also gives the lines that it printed.
    pub async fn run_test(
        &self,
        engine: &TestEngine,
        file: &Script,
        name: &str,
    ) -> (Result<(), TestFailure>, Vec<String>) {
        let printed = Arc::new(Printed::default());
        let branch = Arc::new(Stubs::default()).begin(&self.host, printed.clone());
        let vars = Arc::clone(&self.host.vars);
        let result = engine.run(file, name, branch, vars).await;
        (result, std::mem::take(&mut *printed.0.lock()))
    }

    pub async fn replay(&self, file: &Path) -> Result<()> {
        let recording = Recording::read(file)?;
        let script = self.engine.load(&recording.script(file))?;
        let transcript = Arc::new(Transcript::playing(recording.effects));
        let job = self.job(script.path(), &recording.beginning.vars).await?;
        let mut start = recording.beginning.start(Arc::clone(&transcript));
        if !self.host.ui.verbose() {
            start.steering.ui = Some(Arc::new(Printed::default()));
        }
        let value = job.run(&script, start).await.value;

        let (recorded, now) = (json_of(&recording.ending), json_of(&Ending::of(&value)));
        let failed = |message| Err(Error::new(Kind::Script, message));
        if !crate::data::secret::fits_recorded(&recorded, &now) {
            value?;
            let part = if recorded["error"].is_null() {
                "value"
            } else {
                "error"
            };
            return failed(difference(part, &recorded[part], &now[part]).unwrap_or_default());
        }
        let is_paid = |effect: &serde_json::Value| {
            ["chat", "decide", "embed", "call_tool"]
                .iter()
                .any(|paid| effect == paid)
        };
        match transcript
            .exchanges()
            .iter()
            .find(|exchange| is_paid(&exchange.request["effect"]))
        {
            Some(exchange) => failed(format!(
                "the script no longer asks for {}",
                describe(&exchange.request)
            )),
            None => Ok(()),
        }
    }

    /// A run that fails leaves the file as it was, unless that recorded a failure too.
    pub async fn update(&self, file: &Path) -> Result<()> {
        let recording = Recording::read(file)?;
        let script = self.engine.load(&recording.script(file))?;
        let transcript = Transcript::updating(recording.effects);
        let draft =
            RecordingDraft::new(file, script.path(), recording.beginning.clone(), transcript)?;
        let job = self.job(script.path(), &recording.beginning.vars).await?;
        let value = job
            .run(&script, recording.beginning.start(draft.transcript()))
            .await
            .value;
        match value {
            Err(error) if error.stops_run() || matches!(recording.ending, Ending::Value(_)) => {
                Err(error)
            }
            value => draft.save(&value).map(drop),
        }
    }

    async fn job(&self, script: &Path, vars: &serde_json::Value) -> Result<Job> {
        let mut job = Job::open(&self.host, JobKind::Once, None, script).await?;
        job.vars = Arc::new(vars.clone());
        Ok(job)
    }
}
