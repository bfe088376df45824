//! The vectors that `rank` has paid for.

use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::data::digest::Digest;
use crate::data::effect::timestamp;
use crate::data::error::Result;

impl Store {
    pub async fn embeddings(&self, hashes: Vec<Digest>) -> Result<Vec<Option<Vec<f32>>>> {
        self.with(move |connection| {
            let mut select =
                connection.prepare_cached("SELECT vector FROM embeddings WHERE hash = ?")?;
            let find = |hash| {
                let found = select.query_row([hash], |row| {
                    let (floats, _) = row.get_ref(0)?.as_blob()?.as_chunks();
                    Ok(floats.iter().copied().map(f32::from_le_bytes).collect())
                });
                Ok(found.optional()?)
            };
            hashes.into_iter().map(find).collect()
        })
        .await
    }

    pub async fn save_embeddings(&self, hashes: Vec<Digest>, vectors: Vec<Vec<f64>>) -> Result<()> {
        self.with(move |connection| {
            let mut insert =
                connection.prepare_cached("INSERT OR IGNORE INTO embeddings VALUES (?, ?, ?)")?;
            for (hash, vector) in hashes.iter().zip(vectors) {
                let bytes = Vec::from_iter(vector.iter().flat_map(|it| (*it as f32).to_le_bytes()));
                insert.execute(params![hash, timestamp(), bytes])?;
            }
            Ok(())
        })
        .await
    }
}
