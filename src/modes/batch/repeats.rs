//! Tells the user before rows send writes that an earlier batch, or an earlier form of the row, has
//! sent. With nobody there the rows go on, since scheduled jobs repeat on purpose.

use super::feed::{Feed, Row};
use super::identity::{Batch, Identity, Paths};
use super::options::Common;
use super::setting::{Setting, rows};
use crate::data::digest::Digest;
use crate::data::error::{Error, Kind, Result, nearest};
use crate::store::batches::{Compared, Comparison, InputRow, InputRows, Overlap, key_cell};
use crate::table::read::same_name;

/// Each costs a look-up a row.
const MOST_OTHER_BATCHES: usize = 100;

pub struct Repeats {
    pub input: InputRows,
    /// The batches like this one that have sent writes, the latest first.
    others: Vec<Batch>,
    compared: Compared,
    is_named: bool,
    taken: Common,
    /// The input is a pipe, of which only the start has been seen.
    is_partial: bool,
    next_row: u64,
    has_reported_overlap: bool,
    pub reported_missing: Option<Digest>,
}

impl Repeats {
    /// `None` if nothing has been written that could be repeated, and the input need not be read
    /// ahead for another reason.
    pub async fn new(
        setting: &Setting,
        identity: &Identity,
        batch: &Batch,
        all: &[Batch],
        taken: &Common,
        must_read: bool,
    ) -> Result<Option<Self>> {
        let own = (!batch.is_new && !setting.fresh).then_some(batch.id);
        let is_other = |other: &&Batch| other.id != batch.id && identity.resembles(other);
        let candidates = own
            .into_iter()
            .chain(all.iter().filter(is_other).map(|other| other.id));
        let candidates = Vec::from_iter(candidates);
        let wrote = match candidates.is_empty() {
            true => candidates,
            false => {
                (setting.host.store)
                    .batches_that_wrote(candidates, MOST_OTHER_BATCHES)
                    .await?
            }
        };
        if wrote.is_empty() && !must_read {
            return Ok(None);
        }
        let others = all
            .iter()
            .filter(|other| other.id != batch.id && wrote.contains(&other.id));
        let others = Vec::from_iter(others.cloned());
        let is_named = identity.name.is_some();
        // Two names are two batches on purpose, so neither misses the other's rows.
        let same_input = others.iter().filter(|other| {
            identity.has_input_of(other) && !(is_named && other.given_name().is_some())
        });
        Ok(Some(Self {
            input: InputRows::new()?,
            compared: Compared {
                batch: own,
                version: Digest::default(),
                others: others.iter().map(|other| other.id).collect(),
                same_input: own
                    .into_iter()
                    .chain(same_input.map(|other| other.id))
                    .collect(),
                key_column: None,
                first_row: 1,
            },
            others,
            is_named,
            taken: taken.clone(),
            is_partial: false,
            next_row: 1,
            has_reported_overlap: false,
            reported_missing: batch.state.reported_missing,
        }))
    }

    pub fn is_empty(&self) -> bool {
        self.next_row == 1
    }

    pub fn key_column(&self) -> Option<String> {
        self.compared.key_column.clone()
    }

    /// Reads all of `feed`. Fails if a row's `key` is empty or not its own.
    pub async fn read_all(&mut self, mut feed: Feed, key: Option<&str>) -> Result<()> {
        loop {
            let chunk = feed.next_chunk().await?;
            if chunk.is_empty() {
                return Ok(());
            }
            if let Some(key) = key.filter(|_| self.compared.key_column.is_none())
                && let Some(first) = chunk.iter().find(|row| !row.is_malformed)
            {
                self.compared.key_column = Some(find_column(key, first)?);
            }
            self.add(&chunk)?;
        }
    }

    /// Takes the next rows of a pipe, and gives whether any had not been seen.
    pub fn read_more(&mut self, chunk: &[Row]) -> Result<bool> {
        self.is_partial = true;
        self.compared.first_row = self.next_row;
        self.add(&chunk[chunk.partition_point(|row| row.number < self.next_row)..])?;
        Ok(self.next_row > self.compared.first_row)
    }

    fn add(&mut self, chunk: &[Row]) -> Result<()> {
        for row in chunk {
            let column = self
                .compared
                .key_column
                .as_ref()
                .filter(|_| !row.is_malformed);
            let cell = column.map(|column| {
                key_cell(&row.content, column).ok_or_else(|| bad_key(row, "is empty"))
            });
            let twin = self.input.add(&InputRow {
                number: row.number,
                key: row.key_with_former(),
                key_cell: cell.transpose()?,
                will_run: row.input.is_ok() && self.taken.takes(row.number),
            })?;
            if let Some(twin) = twin {
                return Err(bad_key(row, &format!("is the same as that of row {twin}")));
            }
            self.next_row = row.number + 1;
        }
        Ok(())
    }

    pub async fn compare(&self, setting: &Setting, version: Digest) -> Result<Comparison> {
        let compared = Compared {
            version,
            ..self.compared.clone()
        };
        setting
            .host
            .store
            .compare(self.input.clone(), compared)
            .await
    }

    /// The other batch that has written the most of these rows. One that has a name comes first.
    pub fn closest<'a>(&'a self, comparison: &'a Comparison) -> Option<(&'a Batch, &'a Overlap)> {
        let overlaps = self.overlaps(comparison).rev();
        overlaps.max_by_key(|(other, overlap)| (other.given_name().is_some(), overlap.written))
    }

    fn overlaps<'a>(
        &'a self,
        comparison: &'a Comparison,
    ) -> impl DoubleEndedIterator<Item = (&'a Batch, &'a Overlap)> {
        comparison.overlaps.iter().filter_map(|overlap| {
            Some((
                self.others.iter().find(|other| other.id == overlap.batch)?,
                overlap,
            ))
        })
    }

    /// Says what would be sent again, and gives whether the user should be asked.
    pub fn report_overlaps(&mut self, setting: &Setting, comparison: &Comparison) -> bool {
        let Some((closest, first)) = self
            .closest(comparison)
            .filter(|_| !self.has_reported_overlap)
        else {
            return false;
        };
        // Any other is named only if the closest does not account for all the rows.
        let is_complete = first.repeated.count == comparison.repeated;
        let rest = self
            .overlaps(comparison)
            .filter(|(other, _)| !is_complete && other.id != closest.id);
        let later = if self.is_partial {
            " (later rows may too)"
        } else {
            ""
        };
        let mut must_ask = false;
        for (other, overlap) in std::iter::once((closest, first)).chain(rest) {
            let (label, Paths(_, _, output)) = (other.label(), other.files().paths);
            let output = if output == "-" { "stdout" } else { &output };
            let repeat = format!(
                "the writes of {} will be sent again{later}: the batch {label}, with its output in {output}, has sent them already",
                overlap.repeated
            );
            let remedy = match (self.is_named, other.given_name()) {
                (true, Some(_)) => {
                    setting.notice(&format!("{repeat}. Another --name is another batch"));
                    continue;
                }
                _ if other.id != closest.id => String::new(),
                (true, None) => {
                    format!(". `mcp-run resume {label}` goes on with that batch instead")
                }
                (false, Some(_)) => {
                    format!(". Add `--name {label}` to go on with that batch instead")
                }
                (false, None) => {
                    ". Add `--name NAME` to go on with that batch instead, under any output"
                        .to_owned()
                }
            };
            setting.warn(&format!("{repeat}{remedy}"));
            must_ask = true;
        }
        self.has_reported_overlap = true;
        must_ask
    }

    /// Says which new rows may be corrections of rows that wrote, and gives whether any may.
    pub fn report_missing(&mut self, setting: &Setting, comparison: &Comparison) -> bool {
        let Comparison {
            new,
            missing,
            missing_hash,
            ..
        } = comparison;
        if self.is_partial && new.count > 0 {
            // More of a pipe can only make fewer rows missing.
            self.compared.same_input.clear();
        }
        if *missing == 0 || self.reported_missing.replace(*missing_hash) == Some(*missing_hash) {
            return false;
        }
        let (so_far, later) = if self.is_partial {
            (" so far", " (and perhaps later ones)")
        } else {
            ("", "")
        };
        let remedy = match self.compared.key_column {
            Some(_) => "The journal does not have their key cells, so --key cannot tell",
            None => "With `--key COLUMN` a row is known by that cell alone",
        };
        setting.warn(&format!(
            "the writes of {new}{later} may be sent again: a row with a changed cell is a new row, and the \
             input{so_far} lacks {} that sent writes earlier. {remedy}",
            rows(*missing)
        ));
        true
    }
}

/// Fails if the user, being there, does not want the writes sent.
pub async fn ask_to_send(setting: &Setting) -> Result<()> {
    if setting.fresh
        || setting
            .confirm("Run these rows, and send their writes?")
            .await
            != Some(false)
    {
        return Ok(());
    }
    Err(Error::new(Kind::Halted, "those rows were not run"))
}

/// The column that `--key` means, as the input spells it. A plain value is its own key.
fn find_column(key: &str, row: &Row) -> Result<String> {
    let columns = || {
        row.content
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.as_str())
    };
    let found = columns()
        .find(|name| *name == key)
        .or_else(|| columns().find(|name| same_name(name, key)));
    let whole_row = ["input", "row"].contains(&key).then_some("");
    found.or(whole_row).map(str::to_owned).ok_or_else(|| {
        let all = Vec::from_iter(columns()).join(", ");
        let hint = match nearest(key, columns()) {
            Some(like) => format!("is it `{like}`? The columns are: {all}"),
            None if all.is_empty() => {
                "the rows are plain values, which --key calls `input`".to_owned()
            }
            None => format!("the columns are: {all}"),
        };
        let message = format!("line {} has no column `{key}`, which --key needs", row.line);
        Error::new(Kind::Usage, message).with_hint(hint)
    })
}

fn bad_key(row: &Row, problem: &str) -> Error {
    let message = format!(
        "the --key of row {} (line {}) {problem}",
        row.number, row.line
    );
    Error::new(Kind::Usage, message).with_hint("each row needs a key of its own; no row was run")
}
