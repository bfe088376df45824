//! A bar on a terminal, and a line now and then in a log.

use std::io::IsTerminal;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};

use super::flow::Flow;
use super::invocation::rows;
use super::summary::Summary;
use super::{Common, Invocation};
use crate::table::read::Source;
use crate::terminal::describe_usage;

const TICK: Duration = Duration::from_millis(200);
const QUICK_ROWS: u64 = 200;
const FIRST_LINE: Duration = Duration::from_secs(2);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub struct Progress<'a> {
    invocation: &'a Invocation,
    /// Taken when the counting of its rows starts, which a short batch never needs.
    uncounted: Option<Source>,
    taken: &'a Common,
    /// How many rows the input has within `--limit`, and how many of them `--rows` takes.
    total: Arc<OnceLock<(u64, u64)>>,
    bar: Option<ProgressBar>,
    causes_told: usize,
}

impl<'a> Progress<'a> {
    pub fn new(invocation: &'a Invocation, source: Source, taken: &'a Common) -> Self {
        Self {
            invocation,
            uncounted: (!source.is_stream()).then_some(source),
            taken,
            total: Arc::default(),
            bar: None,
            causes_told: 0,
        }
    }

    /// For a pass over `count` of the input's rows, the last of which has the number `last_row`.
    pub fn counted(
        invocation: &'a Invocation,
        taken: &'a Common,
        last_row: u64,
        count: u64,
    ) -> Self {
        Self {
            invocation,
            uncounted: None,
            taken,
            total: Arc::new(OnceLock::from((last_row, count))),
            bar: None,
            causes_told: 0,
        }
    }

    pub async fn follow(&mut self, flow: &Flow) -> ! {
        let on_terminal = std::io::stderr().is_terminal();
        let mut next_line = FIRST_LINE;
        loop {
            tokio::time::sleep(TICK).await;
            // A time budget can run out while no row starts or ends.
            flow.stop_reason();
            // Only the viewer shows a quiet batch's total, and counting would slow very quick rows.
            if !self.invocation.quiet || flow.summary().rows() < QUICK_ROWS {
                self.count_rows();
            }
            if let Some((total, _)) = self.total.get()
                && flow
                    .batch
                    .state
                    .borrow_mut()
                    .total_rows
                    .replace(*total)
                    .is_none()
            {
                // A store that fails is reported by the rows.
                let _ = flow.batch.save().await;
            }
            if self.invocation.quiet {
                continue;
            }
            let summary = flow.summary();
            let elapsed = summary.started.0.elapsed();
            if elapsed >= FIRST_LINE {
                self.tell_new_causes(&summary);
            }
            if on_terminal {
                self.draw(&summary);
            } else if elapsed >= next_line {
                next_line = elapsed + BETWEEN_LINES;
                let line = self.describe(&summary);
                self.invocation.notice(&line);
            }
        }
    }

    fn count_rows(&mut self) {
        let Some(source) = self.uncounted.take() else {
            return;
        };
        let total = self.total.clone();
        let taken = self.taken.clone();
        // The reader that feeds the rows reports any error.
        std::thread::spawn(move || {
            source.read(&[], |_, rows| {
                let numbers = (1..=taken.limit.unwrap_or(u64::MAX)).zip(rows.map_while(Result::ok));
                let count =
                    |(_, count), (number, _)| (number, count + u64::from(taken.takes(number)));
                total.get_or_init(|| numbers.fold((0, 0), count));
                Ok(())
            })
        });
    }

    /// Nobody should have to wait for the summary to learn why rows are failing.
    fn tell_new_causes(&mut self, summary: &Summary) {
        for cause in &summary.failures.causes[self.causes_told..] {
            let notice = format!("a row failed: {}", cause.first);
            self.invocation.notice(&notice);
        }
        self.causes_told = summary.failures.causes.len();
    }

    fn draw(&mut self, summary: &Summary) {
        let message = self.describe(summary);
        let terminal = &self.invocation.terminal;
        let bar = self.bar.get_or_insert_with(|| {
            terminal.add_bar(ProgressBar::no_length().with_style(style("{spinner} {wide_msg}")))
        });
        if let Some((_, total)) = self.total.get().filter(|_| bar.length().is_none()) {
            bar.set_length(*total);
            bar.set_style(style("{bar:16} {wide_msg}"));
        }
        bar.set_position(summary.rows());
        bar.set_message(message);
    }

    fn describe(&self, summary: &Summary) -> String {
        let seen = summary.rows();
        let total = self.total.get().map(|(_, total)| seen.max(*total));
        let mut parts = vec![match total {
            Some(total) => format!("{}/{} rows", HumanCount(seen), HumanCount(total)),
            None => rows(seen),
        }];
        // Reused rows take no time, and would inflate the rate.
        let worked = summary.ran
            + summary.failures.rows
            + summary.halts.rows
            + summary.planned
            + summary.deferred
            + summary.undecided;
        if worked > 0 {
            let rate = worked as f64 / summary.started.0.elapsed().as_secs_f64();
            parts.push(match rate {
                ..1.0 => format!("{:.1}/min", rate * 60.0),
                ..100.0 => format!("{rate:.1}/s"),
                _ => format!("{rate:.0}/s"),
            });
            let left = total.map(|total| (total - seen) as f64 / rate);
            if let Some(Ok(left)) = left.map(Duration::try_from_secs_f64) {
                parts.push(format!("ETA {:#}", HumanDuration(left)));
            }
        }
        parts.push(format!("{} failed", HumanCount(summary.failures.rows)));
        if summary.halts.rows > 0 {
            parts.push(format!("{} halted", HumanCount(summary.halts.rows)));
        }
        if summary.deferred > 0 {
            parts.push(format!("{} deferred", HumanCount(summary.deferred)));
        }
        if summary.undecided > 0 {
            parts.push(format!(
                "{} wait for the cut-off",
                HumanCount(summary.undecided)
            ));
        }
        let spent = self.invocation.host.spent();
        if spent.total_tokens() > 0 {
            parts.push(describe_usage(spent));
        }
        parts.join(", ")
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates here are valid")
}
