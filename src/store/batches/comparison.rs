//! Compares an input with the rows that have sent writes, in this batch and in others.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, params};

use super::rows::{RowKey, WROTE, correct_row, row_state, stored_key_cell, upgrade_key};
use super::scratch::scratch;
use crate::data::digest::Digest;
use crate::data::error::Result;
use crate::store::{JobId, Store};

const MOST_RANGES: usize = 20;

pub struct InputRow {
    pub number: u64,
    pub key: RowKey,
    pub key_cell: Option<Digest>,
    /// It is well formed, and within `--limit`.
    pub will_run: bool,
}

/// The keys of an input's rows, in a temporary file.
#[derive(Clone)]
pub struct InputRows(Arc<Mutex<Connection>>);

impl InputRows {
    pub fn new() -> Result<Self> {
        let connection = scratch(
            "CREATE TABLE rows (number INTEGER PRIMARY KEY, key, former, key_cell, will_run);
             CREATE INDEX by_key ON rows (key);
             CREATE INDEX by_former ON rows (former) WHERE former IS NOT NULL;
             CREATE INDEX by_cell ON rows (key_cell) WHERE key_cell IS NOT NULL;
             CREATE TABLE corrections (number, job, old_key, wrote, run);
             CREATE INDEX by_number ON corrections (number, job);
             CREATE TABLE missing (key PRIMARY KEY) WITHOUT ROWID",
        )?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    /// Gives the number of an earlier row that has the same key cell.
    pub fn add(&self, row: &InputRow) -> Result<Option<u64>> {
        let input = self.0.lock();
        let twin = row.key_cell.map(|cell| row_with_cell(&input, cell));
        let InputRow { number, key, .. } = row;
        input
            .prepare_cached("INSERT INTO rows VALUES (?, ?, ?, ?, ?)")?
            .execute(params![
                number.cast_signed(),
                key.current,
                key.former,
                row.key_cell,
                row.will_run
            ])?;
        Ok(twin.transpose()?.flatten().map(i64::cast_unsigned))
    }

    pub fn contains(&self, key: Digest) -> Result<bool> {
        contains(&self.0.lock(), key)
    }
}

fn contains(input: &Connection, key: Digest) -> Result<bool> {
    let sql = "SELECT 1 FROM rows WHERE key = ?1 UNION ALL SELECT 1 FROM rows WHERE former = ?1";
    Ok(input.prepare_cached(sql)?.exists([key])?)
}

fn row_with_cell(input: &Connection, cell: Digest) -> Result<Option<i64>> {
    let mut select = input.prepare_cached("SELECT number FROM rows WHERE key_cell = ?")?;
    Ok(select.query_row([cell], |row| row.get(0)).optional()?)
}

/// What an input is compared with.
#[derive(Clone)]
pub struct Compared {
    /// `None` if its journal is about to be forgotten.
    pub batch: Option<JobId>,
    pub version: Digest,
    pub others: Vec<JobId>,
    /// The batches whose rows should still be in the input.
    pub same_input: Vec<JobId>,
    pub key_column: Option<String>,
    /// Rows before this one have been compared.
    pub first_row: u64,
}

#[derive(Default)]
pub struct Comparison {
    /// How many of the rows this batch has run.
    pub known: u64,
    /// How many of them have sent a write in it.
    pub written: u64,
    /// For each of the other batches that has sent writes for some of the rows.
    pub overlaps: Vec<Overlap>,
    /// How many rows are about to run, and have written in any of those.
    pub repeated: u64,
    /// The rows that are about to run, and have written in none of the batches.
    pub new: RowNumbers,
    /// Rows that have written and are not in the input, unless their key says that no row there is
    /// a correction of them. They are counted only if there are new rows.
    pub missing: u64,
    /// A hash of which rows those are.
    pub missing_hash: Digest,
}

pub struct Overlap {
    pub batch: JobId,
    pub written: u64,
    /// Those of them that this batch is about to run.
    pub repeated: RowNumbers,
}

/// Shown as `rows 1-3, 7`.
#[derive(Default)]
pub struct RowNumbers {
    pub count: u64,
    first: Vec<RangeInclusive<u64>>,
}

impl RowNumbers {
    fn add(&mut self, number: u64) {
        self.count += 1;
        let has_room = self.first.len() < MOST_RANGES;
        match self.first.last_mut() {
            Some(last) if last.end() + 1 == number => *last = *last.start()..=number,
            _ if has_room => self.first.push(number..=number),
            _ => {}
        }
    }
}

impl fmt::Display for RowNumbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut before = if self.count == 1 { "row " } else { "rows " };
        let mut unnamed = self.count;
        for range in &self.first {
            write!(
                f,
                "{}{}",
                std::mem::replace(&mut before, ", "),
                range.start()
            )?;
            if range.end() > range.start() {
                write!(f, "-{}", range.end())?;
            }
            unnamed -= range.end() - range.start() + 1;
        }
        match unnamed {
            0 => Ok(()),
            _ => write!(f, " and {unnamed} more"),
        }
    }
}

impl Store {
    /// With a key column, this also gives each corrected row the journal of the row that it was.
    pub async fn compare(&self, input: InputRows, with: Compared) -> Result<Comparison> {
        self.with(move |store| {
            let input = &*input.0.lock();
            input.execute_batch("DELETE FROM corrections; DELETE FROM missing")?;
            let comparer = Comparer { store, input, with };
            let has_key = comparer.with.key_column.is_some();
            if has_key {
                comparer.find_missing_rows()?;
            }
            let mut comparison = comparer.compare_rows()?;
            if comparison.new.count == 0 {
                return Ok(comparison);
            }
            if !has_key {
                comparer.find_missing_rows()?;
            }
            let mut missing = input.prepare("SELECT key FROM missing ORDER BY key")?;
            for key in missing.query_map([], |row| row.get::<_, Digest>(0))? {
                comparison.missing += 1;
                comparison.missing_hash = comparison.missing_hash.and(&key?.0);
            }
            Ok(comparison)
        })
        .await
    }
}

struct Comparer<'a> {
    store: &'a Connection,
    input: &'a Connection,
    with: Compared,
}

impl Comparer<'_> {
    /// Puts each stored row that is not in the input into `corrections` or `missing`, if it matters.
    fn find_missing_rows(&self) -> Result<()> {
        let Self { store, input, with } = self;
        let mut select = store.prepare(&format!(
            "SELECT row_key, {WROTE}, id, inputs, NULL FROM runs WHERE job = ?1
             UNION ALL SELECT row_key, 1, 0, NULL, iif(key_column = ?2 COLLATE NOCASE, key_cell, NULL)
             FROM pruned_rows JOIN jobs ON id = job WHERE job = ?1"
        ))?;
        for job in &with.same_input {
            let mut rows = select.query(params![job, with.key_column])?;
            while let Some(row) = rows.next()? {
                let (key, wrote): (Digest, bool) = (row.get(0)?, row.get(1)?);
                if key == super::REDUCE_KEY || contains(input, key)? {
                    continue;
                }
                let cell = match (&with.key_column, row.get::<_, Option<String>>(3)?) {
                    (Some(column), Some(inputs)) => stored_key_cell(store, &inputs, column)?,
                    _ => row.get(4)?,
                };
                match cell.map(|cell| row_with_cell(input, cell)).transpose()? {
                    Some(Some(number)) => input
                        .prepare_cached("INSERT INTO corrections VALUES (?, ?, ?, ?, ?)")?
                        .execute(params![number, job, key, wrote, row.get::<_, i64>(2)?])?,
                    None if wrote => input
                        .prepare_cached("INSERT OR IGNORE INTO missing VALUES (?)")?
                        .execute([key])?,
                    _ => 0,
                };
            }
        }
        Ok(())
    }

    /// The key that the row had in `job` before it was corrected, and whether it wrote then.
    fn before_correction(&self, job: JobId, number: i64) -> Result<Option<(Digest, bool)>> {
        let sql = "SELECT old_key, wrote FROM corrections WHERE number = ? AND job = ?
                   ORDER BY wrote DESC, run DESC";
        let mut select = self.input.prepare_cached(sql)?;
        Ok(select
            .query_row([number, job], |row| row.try_into())
            .optional()?)
    }

    fn wrote_in(&self, job: JobId, number: i64, key: RowKey) -> Result<bool> {
        for key in std::iter::once(key.current).chain(key.former) {
            if row_state(self.store, job, key)?.is_some_and(|state| state.wrote) {
                return Ok(true);
            }
        }
        Ok(self
            .before_correction(job, number)?
            .is_some_and(|(_, wrote)| wrote))
    }

    fn compare_rows(&self) -> Result<Comparison> {
        let Self { store, input, with } = self;
        let mut found = Comparison::default();
        found
            .overlaps
            .extend(with.others.iter().map(|batch| Overlap {
                batch: *batch,
                written: 0,
                repeated: RowNumbers::default(),
            }));
        let sql = "SELECT number, key, former, will_run FROM rows WHERE number >= ?";
        let mut select = input.prepare_cached(sql)?;
        for row in select.query_map([with.first_row.cast_signed()], |row| row.try_into())? {
            let (number, current, former, will_run): (i64, _, _, bool) = row?;
            let key = RowKey { current, former };
            let mut own = None;
            if let Some(job) = with.batch {
                upgrade_key(store, job, key)?;
                own = row_state(store, job, current)?;
                if let Some((old, wrote)) = self.before_correction(job, number)?
                    && own.is_none_or(|own| wrote && !own.wrote)
                {
                    correct_row(store, job, old, current)?;
                    own = row_state(store, job, current)?;
                }
            }
            let wrote = own.is_some_and(|own| own.wrote);
            found.known += u64::from(own.is_some());
            found.written += u64::from(wrote);
            // One that is half done may go on to writes that another batch has sent.
            let is_settled =
                own.is_some_and(|own| own.is_done && (wrote || own.version == Some(with.version)));
            let may_write = will_run && !is_settled;
            let mut wrote_elsewhere = false;
            for overlap in &mut found.overlaps {
                if self.wrote_in(overlap.batch, number, key)? {
                    wrote_elsewhere = true;
                    overlap.written += 1;
                    if may_write {
                        overlap.repeated.add(number.cast_unsigned());
                    }
                }
            }
            found.repeated += u64::from(may_write && wrote_elsewhere);
            if may_write && !wrote && !wrote_elsewhere {
                found.new.add(number.cast_unsigned());
            }
        }
        found.overlaps.retain(|overlap| overlap.repeated.count > 0);
        Ok(found)
    }
}
