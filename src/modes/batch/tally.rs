//! How the rows ended, and the summary of it.

use std::collections::BTreeSet;
use std::time::Instant;

use indicatif::HumanCount;

use super::setting::{Setting, rows};
use crate::data::error::{Error, Kind};
use crate::data::ui::{Event, Ui};
use crate::host::HOW_TO_APPLY;
use crate::store::RunId;
use crate::terminal::describe_usage;

const MOST_CAUSES: usize = 10;
const MOST_ROWS_A_CAUSE: usize = 8;
const MOST_HALTS: usize = 20;

pub struct Cause {
    signature: String,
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
    /// Rows whose writes wait in a plan.
    pub planned: u64,
    /// Rows that wait for a Batch API.
    pub deferred: u64,
    /// Rows that a stop kept from starting or finishing.
    pub left: u64,
    /// Rows that are done, and whose results the journal cannot give back.
    pub lost: u64,
    first_lost: Option<(u64, Error)>,
    /// Those of `ran` and `reused` that ran while a server was down.
    degraded: u64,
    servers_down: BTreeSet<String>,
    /// Those that got a reply which was cut short or empty, and the first of them.
    short_replies: u64,
    first_short_reply: u64,
    pub replayed_calls: u64,
    /// The highest number that was read.
    pub last_row: u64,
    /// `--rows` has left out a row that is not done.
    pub passed_over_undone: bool,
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
            planned: 0,
            deferred: 0,
            left: 0,
            lost: 0,
            first_lost: None,
            degraded: 0,
            servers_down: BTreeSet::new(),
            short_replies: 0,
            first_short_reply: u64::MAX,
            replayed_calls: 0,
            last_row: 0,
            passed_over_undone: false,
            cut_short: false,
            interrupted: false,
            causes: Vec::new(),
            halts: Vec::new(),
        }
    }
}

impl Tally {
    pub fn rows(&self) -> u64 {
        self.ran
            + self.reused
            + self.failed
            + self.halted
            + self.planned
            + self.deferred
            + self.left
            + self.lost
    }

    /// Whether another attempt would have nothing to run.
    pub fn all_done(&self) -> bool {
        self.failed + self.halted + self.planned + self.degraded == 0 && !self.unfinished()
    }

    pub fn unfinished(&self) -> bool {
        self.left + self.deferred > 0 || self.cut_short
    }

    pub fn add_lost(&mut self, row: u64, error: Error) {
        self.lost += 1;
        self.first_lost.get_or_insert((row, error));
    }

    pub fn add_degraded(&mut self, servers_down: Vec<String>) {
        self.degraded += 1;
        self.servers_down.extend(servers_down);
    }

    pub fn add_short_reply(&mut self, row: u64) {
        self.short_replies += 1;
        self.first_short_reply = self.first_short_reply.min(row);
    }

    /// Counts a row that failed or halted.
    pub fn add_error(&mut self, row: u64, run: Option<RunId>, error: Error) {
        if error.is_planned_write() {
            self.planned += 1;
            return;
        } else if error.is_deferred_call() {
            self.deferred += 1;
            return;
        } else if error.kind == Kind::Halted {
            self.halted += 1;
            if self.halts.len() < MOST_HALTS {
                self.halts.push((row, run, error));
            }
            return;
        }
        let signature = signature(&error);
        if let Some(cause) = self.causes.iter_mut().find(|c| c.signature == signature) {
            cause.count += 1;
            let place = cause.rows.partition_point(|earlier| *earlier < row);
            cause.rows.insert(place, row);
            cause.rows.truncate(MOST_ROWS_A_CAUSE);
            if place == 0 {
                cause.first = error;
            }
        } else if self.causes.len() < MOST_CAUSES {
            self.causes.push(Cause {
                signature,
                first: error,
                count: 1,
                rows: vec![row],
            });
        }
        self.failed += 1;
    }

    pub fn exit_code(&self, stopped: Option<&Error>) -> u8 {
        if self.interrupted || stopped.is_some_and(|reason| reason.kind == Kind::Interrupted) {
            130
        } else if self.failed > 0 {
            1
        } else if self.all_done() && self.lost == 0 {
            0
        } else {
            3
        }
    }

    /// `label` is what `resume` takes. Rows that were `piped` in need their own command again.
    pub fn report(&self, setting: &Setting, stopped: Option<&Error>, label: &str, piped: bool) {
        self.report_problems(setting, stopped, label, piped);
        self.report_totals(setting, label, piped);
    }

    pub fn report_problems(
        &self,
        setting: &Setting,
        stopped: Option<&Error>,
        label: &str,
        piped: bool,
    ) {
        let terminal = &setting.terminal;
        self.report_failures(setting);
        self.report_halts(setting);
        self.report_how_to_settle(setting, label, piped);
        self.report_lost(setting);
        self.report_degraded(setting);
        if self.short_replies > 0 {
            setting.warn(&format!(
                "{} got a reply that was cut short or empty, row {} first; see `warning` in the output",
                rows(self.short_replies),
                self.first_short_reply
            ));
        }
        if let Some(reason) = stopped.filter(|_| self.unfinished()) {
            terminal.show(Event::Warning(&format!(
                "the batch stopped early: {reason}"
            )));
        }
    }

    fn report_totals(&self, setting: &Setting, label: &str, piped: bool) {
        let terminal = &setting.terminal;
        if self.last_row == 0 && !self.cut_short {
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
            let notice = format!(
                "reused {reuse} from the journal; --fresh would make every call again, writes too"
            );
            terminal.show(Event::Notice(&notice));
        }
        if setting.runs_only_named_rows() {
            setting.notice(
                "no other row was run; the batch's own command runs those that are not up to date",
            );
        } else if self.planned > 0 {
            if setting.host.settings.plan.is_none() {
                setting.warn(&format!(
                    "this batch sends only what a plan approves: {HOW_TO_APPLY}"
                ));
            }
        } else if !self.all_done() && setting.journaled {
            let flags = [
                (setting.fresh || setting.fresh_rows, "--fresh"),
                (setting.host.settings.repeat_writes, "--repeat-writes"),
            ];
            let given = Vec::from_iter(
                flags
                    .iter()
                    .filter(|(given, _)| *given)
                    .map(|(_, flag)| *flag),
            );
            let command = match (&setting.resume, given.join(" and ")) {
                (Some(_), _) if piped => "the batch's own command".to_owned(),
                (Some(_), _) => format!("`mcp-run resume {label}`"),
                (None, given) if given.is_empty() => "the same command".to_owned(),
                (None, given) => format!("the same command, without {given},"),
            };
            setting.notice(&format!("run {command} to go on with the rows not done"));
        }
    }

    fn report_how_to_settle(&self, setting: &Setting, label: &str, piped: bool) {
        if self.halted == 0 || !setting.journaled {
            return;
        }
        if let Some(resume) = setting.resume.as_ref().filter(|resume| resume.only_these) {
            if resume.changes_setup {
                setting.warn("this command's --set, model and servers are not kept; give them to the next `resume` too");
            }
        } else if self.halted > 1 {
            let repeat = match piped {
                true => "the batch's own command with --repeat-writes".to_owned(),
                false => format!("`mcp-run resume {label} --repeat-writes`"),
            };
            setting.warn(&format!(
                "{} halted. `mcp-run runs {label}` lists what each waits for; {repeat} sends every \
                 write in that list; `mcp-run resume {label} --all --answer TEXT` sends none of them, \
                 and gives each row TEXT as its answer",
                rows(self.halted)
            ));
        }
        let budget = setting.host.settings.budget;
        if budget.tokens.is_some() || budget.cost.is_some() || budget.time.is_some() {
            setting.warn("`resume` may go on with the other rows too, and without this command's budget unless you give it again");
        }
    }

    fn report_lost(&self, setting: &Setting) {
        let Some((row, mut error)) = self.first_lost.clone() else {
            return;
        };
        let others = match self.lost - 1 {
            0 => String::new(),
            others => format!(", nor were {} more", HumanCount(others)),
        };
        error.message = format!("row {row} was not run again{others}: {}", error.message);
        setting.terminal.error(&error);
    }

    fn report_degraded(&self, setting: &Setting) {
        if self.degraded == 0 {
            return;
        }
        let servers = match Vec::from_iter(self.servers_down.iter().cloned()).join(", ") {
            none if none.is_empty() => none,
            names => format!(" ({names})"),
        };
        setting.warn(&format!(
            "{} ran while a server was down{servers}, and will run again when the batch is next \
             started. Repair the server, or disable it if the script does not need it",
            rows(self.degraded)
        ));
    }

    fn totals(&self, setting: &Setting) -> String {
        let mut line = format!("{} done", rows(self.ran + self.reused));
        for (count, how) in [
            (self.failed, "failed"),
            (self.halted, "halted"),
            (self.planned, "with writes that wait"),
            (self.deferred, "waiting for the Batch API"),
            (self.left, "not run"),
            (self.lost, "no longer in the journal"),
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
            let warning = format!(
                "{} halted besides these; the output names their runs",
                rows(others)
            );
            setting.terminal.show(Event::Warning(&warning));
        }
    }
}

/// What failures of one cause share: the kind, the place, and the first words of the message
/// without the numbers and quoted values that differ from row to row.
fn signature(error: &Error) -> String {
    let line = error.location.as_ref().map(|at| (&at.file, at.line));
    let unquoted = error.message.split('"').step_by(2);
    let words = unquoted.flat_map(str::split_whitespace);
    let steady = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    let start: Vec<_> = steady.take(12).collect();
    format!("{:?} {:?} {line:?} {start:?}", error.kind, error.status)
}
