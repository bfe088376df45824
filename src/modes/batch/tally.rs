//! How the rows ended, and the summary of it.

use std::time::Instant;

use indicatif::HumanCount;

use super::{Setting, rows};
use crate::data::error::{Error, Kind};
use crate::data::ui::{Event, Ui};
use crate::store::RunId;
use crate::terminal::describe_usage;

const MOST_CAUSES: usize = 10;
const MOST_ROWS_A_CAUSE: usize = 8;
const MOST_HALTS: usize = 20;

pub struct Cause {
    likeness: String,
    pub first: Error,
    count: u64,
    /// The lowest row numbers.
    rows: Vec<u64>,
}

pub struct Tally {
    pub started: Instant,
    pub ran: u64,
    pub reused: u64,
    pub failed: u64,
    pub halted: u64,
    /// Rows that a stop kept from starting or finishing.
    pub left: u64,
    pub replayed_calls: u64,
    /// The input was not read to its end.
    pub cut_short: bool,
    pub interrupted: bool,
    pub causes: Vec<Cause>,
    halts: Vec<(u64, Option<RunId>, Error)>,
}

impl Default for Tally {
    fn default() -> Self {
        Self {
            started: Instant::now(),
            ran: 0,
            reused: 0,
            failed: 0,
            halted: 0,
            left: 0,
            replayed_calls: 0,
            cut_short: false,
            interrupted: false,
            causes: Vec::new(),
            halts: Vec::new(),
        }
    }
}

impl Tally {
    pub fn rows(&self) -> u64 {
        self.ran + self.reused + self.failed + self.halted + self.left
    }

    pub fn all_done(&self) -> bool {
        self.failed == 0 && self.halted == 0 && !self.unfinished()
    }

    fn unfinished(&self) -> bool {
        self.left > 0 || self.cut_short
    }

    /// Counts a row that failed or halted, and gives the number of failures so far.
    pub fn add_fault(&mut self, row: u64, run: Option<RunId>, error: Error) -> u64 {
        if error.kind == Kind::Halted {
            self.halted += 1;
            if self.halts.len() < MOST_HALTS {
                self.halts.push((row, run, error));
            }
            return self.failed;
        }
        let likeness = likeness(&error);
        if let Some(cause) = self.causes.iter_mut().find(|c| c.likeness == likeness) {
            cause.count += 1;
            let place = cause.rows.partition_point(|earlier| *earlier < row);
            cause.rows.insert(place, row);
            cause.rows.truncate(MOST_ROWS_A_CAUSE);
            if place == 0 {
                cause.first = error;
            }
        } else if self.causes.len() < MOST_CAUSES {
            self.causes.push(Cause {
                likeness,
                first: error,
                count: 1,
                rows: vec![row],
            });
        }
        self.failed += 1;
        self.failed
    }

    pub fn exit_code(&self, stopped: Option<&Error>) -> u8 {
        if self.interrupted || stopped.is_some_and(|reason| reason.kind == Kind::Interrupted) {
            130
        } else if self.failed > 0 {
            1
        } else if self.all_done() {
            0
        } else {
            3
        }
    }

    pub fn report(&self, setting: &Setting, stopped: Option<&Error>) {
        let terminal = &setting.terminal;
        self.report_failures(setting);
        self.report_halts(setting);
        if let Some(reason) = stopped.filter(|_| self.unfinished()) {
            terminal.show(Event::Warning(&format!(
                "the batch stopped early: {reason}"
            )));
        }
        if self.rows() == 0 && !self.cut_short {
            return terminal.show(Event::Warning("the input has no rows"));
        }
        terminal.show(Event::Notice(&self.totals(setting)));
        let mut reuse = Vec::new();
        if self.reused > 0 {
            reuse.push(rows(self.reused));
        }
        if self.replayed_calls > 0 {
            let ending = if self.replayed_calls == 1 { "" } else { "s" };
            reuse.push(format!("{} call{ending}", HumanCount(self.replayed_calls)));
        }
        if !reuse.is_empty() {
            let reuse = reuse.join(" and ");
            let notice = format!("reused {reuse} from the journal; --fresh starts over");
            terminal.show(Event::Notice(&notice));
        }
        if !self.all_done() && setting.journaled {
            let without = if setting.fresh {
                ", without --fresh,"
            } else {
                ""
            };
            let notice = format!("run the same command{without} to go on with the rows not done");
            terminal.show(Event::Notice(&notice));
        }
    }

    fn totals(&self, setting: &Setting) -> String {
        let mut line = format!("{} done", rows(self.ran + self.reused));
        for (count, how) in [
            (self.failed, "failed"),
            (self.halted, "halted"),
            (self.left, "not run"),
        ] {
            if count > 0 {
                line += &format!(", {} {how}", HumanCount(count));
            }
        }
        line += &format!(" in {:.1} s", self.started.elapsed().as_secs_f64());
        let spent = setting.host.spent();
        if spent.total_tokens() > 0 {
            line += &format!(", {}", describe_usage(spent));
        }
        line
    }

    fn report_failures(&self, setting: &Setting) {
        let mut causes: Vec<_> = self.causes.iter().collect();
        causes.sort_by_key(|cause| (std::cmp::Reverse(cause.count), cause.rows[0]));
        for cause in &causes {
            let listed: Vec<_> = cause.rows.iter().map(u64::to_string).collect();
            let more = if cause.count > listed.len() as u64 {
                ", ..."
            } else {
                ""
            };
            let mut error = cause.first.clone();
            error.message = match cause.count {
                1 => format!("row {} failed: {}", listed[0], error.message),
                count => {
                    let (count, listed) = (rows(count), listed.join(", "));
                    format!(
                        "{count} failed ({listed}{more}), the first with: {}",
                        error.message
                    )
                }
            };
            setting.terminal.error(&error);
        }
        let others = self.failed - causes.iter().map(|cause| cause.count).sum::<u64>();
        if others > 0 {
            let warning = format!("{} failed in other ways; see the output", rows(others));
            setting.terminal.show(Event::Warning(&warning));
        }
    }

    fn report_halts(&self, setting: &Setting) {
        let mut halts: Vec<_> = self.halts.iter().collect();
        halts.sort_by_key(|(row, ..)| *row);
        for (row, run, error) in halts {
            let run = run.map(|run| format!(" (run {run})")).unwrap_or_default();
            let mut error = error.clone();
            error.message = format!("row {row}{run}: {}", error.message);
            setting.terminal.error(&error);
        }
        let others = self.halted - self.halts.len() as u64;
        if others > 0 {
            let warning = format!("{} more halted; the output names their runs", rows(others));
            setting.terminal.show(Event::Warning(&warning));
        }
    }
}

/// What failures of one cause share: the kind, the place, and the first words of the message
/// without the numbers and quoted values that differ from row to row.
fn likeness(error: &Error) -> String {
    let line = error.location.as_ref().map(|at| (&at.file, at.line));
    let unquoted = error.message.split('"').step_by(2);
    let words = unquoted.flat_map(str::split_whitespace);
    let steady = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    let start: Vec<_> = steady.take(12).collect();
    format!("{:?} {:?} {line:?} {start:?}", error.kind, error.status)
}
