//! The requests that wait to be submitted to Batch APIs. They lie in temporary files, so they take no
//! memory, and none outlives the script that made it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::shared::Host;
use crate::data::digest::Digest;
use crate::data::error::{Context, Kind, Result};
use crate::llm::BatchApi;
use crate::store::RunId;

#[derive(Serialize, Deserialize)]
pub struct Queued {
    pub run: RunId,
    pub key: Digest,
    pub text_bytes: usize,
    pub max_tokens: Option<u64>,
}

/// A request with its body, as it is read back.
pub type Request = Result<(Queued, String)>;

#[derive(Default)]
pub struct Outbox {
    /// A batch is for one model on one wire.
    files: Mutex<Vec<(BatchApi, BufWriter<File>)>>,
    checked: tokio::sync::Mutex<Vec<BatchApi>>,
}

fn is_same(one: &BatchApi, other: &BatchApi) -> bool {
    std::sync::Arc::ptr_eq(&one.model, &other.model) && one.wire == other.wire
}

fn cannot() -> String {
    "cannot keep the deferred requests in a temporary file".into()
}

impl Outbox {
    /// Fails if the model has no Batch API, or no price for `--max-cost` to go by.
    pub async fn check(&self, api: &BatchApi, host: &Host) -> Result<()> {
        let mut checked = self.checked.lock().await;
        if !checked.iter().any(|known| is_same(known, api)) {
            host.settings.budget.check_priced(&api.model)?;
            api.check().await?;
            checked.push(api.clone());
        }
        Ok(())
    }

    pub(super) fn add(&self, api: &BatchApi, queued: &Queued, body: &[u8]) -> Result<()> {
        let mut files = self.files.lock();
        let mut add = || {
            let place = files
                .iter()
                .position(|(known, _)| is_same(known, api))
                .unwrap_or(files.len());
            if place == files.len() {
                files.push((api.clone(), BufWriter::new(tempfile::tempfile()?)));
            }
            let file = &mut files[place].1;
            serde_json::to_writer(&mut *file, queued)?;
            [b"\t", body, b"\n"]
                .iter()
                .try_for_each(|part| file.write_all(part))
        };
        add().context(Kind::Store, cannot)
    }

    /// Empties it. Gives each model's requests.
    pub fn take(&self) -> Result<Vec<(BatchApi, impl Iterator<Item = Request> + use<>)>> {
        let parse = |line: io::Result<String>| {
            let line = line?;
            let (queued, body) = line.split_once('\t').unwrap_or_default();
            io::Result::Ok((serde_json::from_str(queued)?, body.to_owned()))
        };
        let read = |(api, file): (BatchApi, BufWriter<File>)| {
            let mut file = file.into_inner()?;
            file.rewind()?;
            io::Result::Ok((
                api,
                BufReader::new(file)
                    .lines()
                    .map(move |line| parse(line).context(Kind::Store, cannot)),
            ))
        };
        let files = std::mem::take(&mut *self.files.lock());
        files
            .into_iter()
            .map(read)
            .collect::<io::Result<_>>()
            .context(Kind::Store, cannot)
    }
}
