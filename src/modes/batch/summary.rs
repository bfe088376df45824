//! How the rows ended, and the summary of it.

use std::collections::BTreeSet;
use std::time::Instant;

use indicatif::HumanCount;

use super::{Invocation, OpenBatch, rows};
use crate::data::error::{Error, Kind, Stop};
use crate::host::HOW_TO_APPLY;
use crate::store::RunId;
use crate::store::batches::words;
use crate::terminal::describe_usage;

const MOST_CAUSES: usize = 10;
const MOST_ROWS_A_CAUSE: usize = 8;

#[derive(Default)]
pub struct Summary {
    pub started: Started,
    pub ran: u64,
    pub reused: u64,
    /// Rows that have ended on a write which a person refused.
    pub refused: u64,
    pub failures: Problems,
    pub halts: Problems,
    /// Rows whose writes wait in a plan.
    pub planned: u64,
    /// Rows that wait for a Batch API.
    pub deferred: u64,
    /// Rows that wait for `--cheap` to choose who makes a decision.
    pub undecided: u64,
    /// Rows that a stop kept from starting or finishing.
    pub left: u64,
    /// Rows that are done, and whose results the journal cannot give back.
    pub lost: u64,
    first_lost: Option<(u64, Error)>,
    /// The finished rows that ran while a server was down.
    met_outage: u64,
    servers_down: BTreeSet<String>,
    pub replayed_calls: u64,
    /// The highest number that was read.
    pub last_row: u64,
    /// `--rows` has left out a row that is not done.
    pub passed_over_undone: bool,
    /// The input was not read to its end.
    pub cut_short: bool,
    pub interrupted: bool,
}

#[derive(Clone, Copy)]
pub struct Started(pub Instant);

impl Default for Started {
    fn default() -> Self {
        Self(Instant::now())
    }
}

/// Rows that failed, or rows that halted, grouped by their cause.
#[derive(Default)]
pub struct Problems {
    pub rows: u64,
    pub causes: Vec<Cause>,
}

pub struct Cause {
    signature: String,
    /// The error of its lowest row, and that row's run.
    pub first: Error,
    run: Option<RunId>,
    count: u64,
    /// The lowest row numbers.
    rows: Vec<u64>,
}

impl Problems {
    fn add(&mut self, row: u64, run: Option<RunId>, error: Error) {
        self.rows += 1;
        let signature = signature(&error);
        if let Some(cause) = self.causes.iter_mut().find(|it| it.signature == signature) {
            cause.count += 1;
            let place = cause.rows.partition_point(|earlier| *earlier < row);
            cause.rows.insert(place, row);
            cause.rows.truncate(MOST_ROWS_A_CAUSE);
            if place == 0 {
                (cause.first, cause.run) = (error, run);
            }
        } else if self.causes.len() < MOST_CAUSES {
            self.causes.push(Cause {
                signature,
                first: error,
                run,
                count: 1,
                rows: vec![row],
            });
        }
    }

    /// `how` is "failed" or "halted".
    fn report(&self, how: &str, invocation: &Invocation) {
        let mut causes = Vec::from_iter(&self.causes);
        causes.sort_by_key(|cause| (std::cmp::Reverse(cause.count), cause.rows[0]));
        for cause in &causes {
            let listed = Vec::from_iter(cause.rows.iter().map(u64::to_string)).join(", ");
            let more = if cause.count > cause.rows.len() as u64 {
                ", ..."
            } else {
                ""
            };
            let run = cause
                .run
                .map(|run| format!(" (run {run})"))
                .unwrap_or_default();
            let mut error = cause.first.clone();
            error.message = match cause.count {
                1 => format!("row {listed}{run} {how}: {}", error.message),
                count => format!(
                    "{} {how} ({listed}{more}), the first{run} with: {}",
                    rows(count),
                    error.message
                ),
            };
            invocation.terminal.error(&error);
        }
        if let others @ 1.. = self.rows - causes.iter().map(|cause| cause.count).sum::<u64>() {
            invocation.warn(&format!(
                "{} {how} in other ways; see the output",
                rows(others)
            ));
        }
    }
}

impl Summary {
    pub fn rows(&self) -> u64 {
        self.ran
            + self.reused
            + self
                .other_counts()
                .iter()
                .map(|(count, _)| count)
                .sum::<u64>()
    }

    fn other_counts(&self) -> [(u64, &'static str); 7] {
        [
            (self.refused, words("refused")),
            (self.failures.rows, words("failed")),
            (self.halts.rows, words("halted")),
            (self.planned, words("planned")),
            (self.deferred, words("deferred")),
            (self.left + self.undecided, words("unfinished")),
            (self.lost, words("lost")),
        ]
    }

    /// Whether another start would have nothing to run.
    pub fn all_done(&self) -> bool {
        self.failures.rows + self.halts.rows + self.planned + self.met_outage == 0
            && !self.unfinished()
    }

    pub fn unfinished(&self) -> bool {
        self.left + self.deferred + self.undecided > 0 || self.cut_short
    }

    pub fn add_lost(&mut self, row: u64, error: Error) {
        self.lost += 1;
        self.first_lost.get_or_insert((row, error));
    }

    pub fn add_outage(&mut self, servers_down: &[String]) {
        self.met_outage += 1;
        self.servers_down.extend(servers_down.iter().cloned());
    }

    /// Counts a row that failed or halted.
    pub fn add_error(&mut self, row: u64, run: Option<RunId>, error: Error) {
        match error.kind {
            _ if error.is_drain() => self.left += 1,
            _ if error.is_planned_write() => self.planned += 1,
            _ if error.stop == Some(Stop::Undecided) => self.undecided += 1,
            _ if error.is_deferred_call() => self.deferred += 1,
            Kind::Halted => self.halts.add(row, run, error),
            _ => self.failures.add(row, None, error),
        }
    }

    pub fn exit_code(&self, stopped: Option<&Error>) -> u8 {
        if self.interrupted || stopped.is_some_and(|reason| reason.kind == Kind::Interrupted) {
            130
        } else if self.failures.rows > 0 {
            1
        } else if self.all_done() && self.lost == 0 {
            0
        } else {
            3
        }
    }

    /// Rows that were `piped` in need their own command again.
    pub fn report(&self, batch: &OpenBatch, stopped: Option<&Error>, piped: bool) {
        self.report_problems(batch, stopped, piped);
        self.report_totals(&batch.invocation, &batch.label, piped);
    }

    pub fn report_problems(&self, batch: &OpenBatch, stopped: Option<&Error>, piped: bool) {
        let invocation = &batch.invocation;
        self.failures.report("failed", invocation);
        self.halts.report("halted", invocation);
        self.report_how_to_settle(invocation, &batch.label, piped);
        self.report_lost(invocation);
        self.report_outage(invocation);
        if let Some(reason) = stopped.filter(|_| self.unfinished()) {
            invocation.warn(&format!("the batch stopped early: {reason}"));
        }
    }

    fn report_totals(&self, invocation: &Invocation, label: &str, piped: bool) {
        if self.last_row == 0 && !self.cut_short {
            return invocation.warn("the input has no rows");
        }
        invocation.notice(&self.totals(invocation));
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
            invocation.notice(&format!(
                "reused {reuse} from the journal; --refresh would make their reads again"
            ));
        }
        if invocation.runs_only_resumed_rows() {
            invocation.notice(
                "no other row was run; the batch's own command runs those that are not up to date",
            );
        } else if self.planned > 0 {
            if invocation.host.settings.plan.is_none() {
                invocation.warn(&format!(
                    "this batch sends only what a plan approves: {HOW_TO_APPLY}"
                ));
            }
        } else if !self.all_done() && invocation.journaled {
            let flags = [
                (invocation.fresh || invocation.fresh_rows, "--fresh"),
                (invocation.host.settings.repeat_writes, "--repeat-writes"),
            ];
            let given = Vec::from_iter(
                flags
                    .iter()
                    .filter(|(given, _)| *given)
                    .map(|(_, flag)| *flag),
            );
            let command = match (&invocation.resume, given.join(" and ")) {
                (Some(_), _) if piped => "the batch's own command".to_owned(),
                (Some(_), _) => format!("`mcp-run resume {label}`"),
                (None, given) if given.is_empty() => "the same command".to_owned(),
                (None, given) => format!("the same command, without {given},"),
            };
            invocation.notice(&format!("run {command} to go on with the rows not done"));
        }
    }

    fn report_how_to_settle(&self, invocation: &Invocation, label: &str, piped: bool) {
        if self.halts.rows == 0 || !invocation.journaled {
            return;
        }
        if let Some(resume) = invocation
            .resume
            .as_ref()
            .filter(|resume| resume.only_these)
        {
            if resume.changes_setup {
                invocation.warn("this command's --set, model and servers are not kept; give them to the next `resume` too");
            }
        } else if self.halts.rows > 1 {
            let repeat = match piped {
                true => "the batch's own command with --repeat-writes".to_owned(),
                false => format!("`mcp-run resume {label} --repeat-writes`"),
            };
            invocation.warn(&format!(
                "{} halted. `mcp-run runs {label}` lists what each waits for; {repeat} sends every \
                 write in that list; `mcp-run resume {label} --all --answer TEXT` sends none of them, \
                 and gives each row TEXT as its answer",
                rows(self.halts.rows)
            ));
        }
    }

    fn report_lost(&self, invocation: &Invocation) {
        let Some((row, mut error)) = self.first_lost.clone() else {
            return;
        };
        let others = match self.lost - 1 {
            0 => String::new(),
            others => format!(", nor were {} more", HumanCount(others)),
        };
        error.message = format!("row {row} was not run again{others}: {}", error.message);
        invocation.terminal.error(&error);
    }

    fn report_outage(&self, invocation: &Invocation) {
        if self.met_outage == 0 {
            return;
        }
        let servers = match Vec::from_iter(self.servers_down.iter().cloned()).join(", ") {
            none if none.is_empty() => none,
            names => format!(" ({names})"),
        };
        invocation.warn(&format!(
            "{} ran while a server was down{servers}, and will run again when the batch is next \
             started. Repair the server, or disable it if the script does not need it",
            rows(self.met_outage)
        ));
    }

    fn totals(&self, invocation: &Invocation) -> String {
        let mut line = format!("{} done", rows(self.ran + self.reused));
        for (count, how) in self.other_counts() {
            if count > 0 {
                line += &format!(", {} {how}", HumanCount(count));
            }
        }
        line += &format!(" in {:.1} s", self.started.0.elapsed().as_secs_f64());
        let spent = invocation.host.spent();
        if spent.total_tokens() > 0 {
            line += &format!(", {}", describe_usage(spent));
        }
        line
    }
}

/// What errors of one cause share: the kind, the place, and the first words of the message
/// without the numbers and quoted values that differ from row to row.
fn signature(error: &Error) -> String {
    let line = error.location.as_ref().map(|at| (&at.file, at.line));
    let unquoted = error.message.split('"').step_by(2);
    let words = unquoted.flat_map(str::split_whitespace);
    let steady = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    let start: Vec<_> = steady.take(12).collect();
    format!("{:?} {:?} {line:?} {start:?}", error.kind, error.status)
}
