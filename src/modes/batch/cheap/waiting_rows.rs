//! The rows that wait for a route. They are kept in a temporary file, since a few at a time are run
//! again, and reading the input may mean converting documents.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::rc::Rc;

use crate::data::digest::Digest;
use crate::data::error::{Context, Kind, Result};
use crate::modes::batch::feed::{Feed, Row, cannot_keep};
use crate::modes::batch::pass::pass;
use crate::modes::batch::progress::Progress;
use crate::modes::batch::{OpenBatch, Options};

pub struct WaitingRows<'a> {
    pub batch: &'a Rc<OpenBatch>,
    options: &'a Options,
    /// What was read, for its layout.
    input: Feed,
    file: File,
    /// Each row's key, and where its JSON starts and ends, in the input's order.
    places: Vec<(Digest, u64, u64)>,
    last_row: u64,
}

impl<'a> WaitingRows<'a> {
    /// Keeps the rows of `input` that have these keys.
    pub async fn keep(
        batch: &'a Rc<OpenBatch>,
        options: &'a Options,
        mut input: Feed,
        keys: HashSet<Digest>,
    ) -> Result<Self> {
        let mut file = BufWriter::new(tempfile::tempfile().context(Kind::File, cannot_keep)?);
        let (mut places, mut end, mut last_row) = (Vec::new(), 0, 0);
        loop {
            let chunk = input.next_chunk().await?;
            let Some(last) = chunk.last() else { break };
            last_row = last.place.number;
            for row in chunk.iter().filter(|row| keys.contains(&row.key)) {
                let json = serde_json::to_vec(row).context(Kind::File, cannot_keep)?;
                file.write_all(&json).context(Kind::File, cannot_keep)?;
                places.push((row.key, end, end + json.len() as u64));
                end += json.len() as u64;
            }
        }
        Ok(Self {
            batch,
            options,
            input,
            file: file.into_inner().context(Kind::File, cannot_keep)?,
            places,
            last_row,
        })
    }

    /// Runs the rows that have these keys. Fails if the batch has been stopped.
    pub async fn run(&self, keys: HashSet<Digest>) -> Result<()> {
        let places = self.places.iter().filter(|(key, ..)| keys.contains(key));
        let places = Vec::from_iter(places.copied());
        let (invocation, count) = (&self.batch.invocation, places.len() as u64);
        let mut file = BufReader::new(self.file.try_clone().context(Kind::File, cannot_keep)?);
        let mut read = move |start: u64, end: u64| {
            let mut json = vec![0; (end - start) as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut json)?;
            Ok::<_, std::io::Error>((serde_json::from_slice::<Row>(&json)?, json.len()))
        };
        let rows = (places.into_iter())
            .map(move |(_, start, end)| read(start, end).context(Kind::File, cannot_keep));
        let progress = Progress::counted(invocation, &self.options.common, self.last_row, count);
        pass(
            self.batch,
            self.options,
            self.input.with_rows(rows),
            progress,
        )
        .await?;
        invocation.host.drained().map_or(Ok(()), Err)
    }
}
