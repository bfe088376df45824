//! Which of the files that a run read someone else has changed.

use std::collections::HashMap;
use std::path::Path;

use rusqlite::{Connection, params};

use super::RunId;
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::system::content::digest_of;

/// The files' digests now. The rows of a batch often read the same ones.
#[derive(Default)]
pub struct Files(HashMap<String, Digest>);

impl Files {
    /// What any run of the same job wrote is no change.
    pub fn changed_since(&mut self, connection: &Connection, run: RunId) -> Result<Vec<String>> {
        let sql = "SELECT path, read FROM run_files WHERE run = ? AND read IS NOT NULL";
        let ours = "SELECT 1 FROM run_files JOIN runs ON id = run
                    WHERE path = ? AND written = ? AND job = (SELECT job FROM runs WHERE id = ?)";
        let mut changed = Vec::new();
        for file in connection
            .prepare_cached(sql)?
            .query_map([run], |row| row.try_into())?
        {
            let (path, read): (String, Digest) = file?;
            let now = *self
                .0
                .entry(path.clone())
                .or_insert_with(|| digest_of(Path::new(&path)));
            if now != read
                && !connection
                    .prepare_cached(ours)?
                    .exists(params![path, now, run])?
            {
                changed.push(path);
            }
        }
        Ok(changed)
    }
}

pub fn note(
    connection: &Connection,
    run: RunId,
    path: &str,
    digest: Digest,
    is_read: bool,
) -> Result<()> {
    let sql = "INSERT INTO run_files VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT DO UPDATE SET read = coalesce(?3, read), written = coalesce(?4, written)";
    let (read, written) = (is_read.then_some(digest), (!is_read).then_some(digest));
    connection
        .prepare_cached(sql)?
        .execute(params![run, path, read, written])?;
    Ok(())
}
