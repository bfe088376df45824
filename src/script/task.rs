//! One line of a script's work (a run, a branch of `parallel`, or sandboxed code) and its limits.

use std::cell::{Cell, OnceCell, RefCell};
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rhai::{Dynamic, Module, Scope};
use serde_json::Value;

use super::allowance::Allowance;
use super::fiber::{self, Fiber};
use super::program::Program;
use super::sandbox::Sandbox;
use super::thrown::Thrown;
use super::values::{self, nesting};
use super::{allocator, limits};
use crate::data::error::{Error, Result};
use crate::host::Branch;
use crate::system::output;

const OPERATIONS_BETWEEN_CLOCK_READS: u64 = 64;
/// An operation that allocates or frees this much may have taken long, so the clock is read at once.
const BYTES_BETWEEN_CLOCK_READS: usize = 64 << 10;
/// How long a script computes before other runs, and Ctrl-C, get their turn.
const TIME_SLICE: Duration = Duration::from_millis(2);
const OPERATIONS_BETWEEN_NESTING_CHECKS: std::ops::Range<u64> = 1024..32_768;
/// How many items of each array or map are looked at between two checks of all of them.
const GLANCE: usize = 16;

pub struct Task {
    pub program: Arc<Program>,
    pub branch: Branch,
    pub sandbox: Option<Sandbox>,
    pub thrown: Rc<Thrown>,
    pub missing_text: Rc<RefCell<Option<String>>>,
    /// The modules that it has imported. `None` while one is still being evaluated.
    pub modules: RefCell<Vec<(PathBuf, Option<Arc<Module>>)>>,
    /// How many calls of `parallel` it is inside.
    pub depth: usize,
    vars: Arc<Value>,
    converted_vars: OnceCell<Dynamic>,
    /// Once set, every operation fails: some of Rhai's functions make any error catchable.
    fatal: OnceCell<Error>,
    balance_at_clock_read: Cell<isize>,
    operations: Cell<u64>,
    items: Cell<u64>,
    next_nesting_check: Cell<u64>,
    next_full_check: Cell<u64>,
    slice_began: Cell<Option<Instant>>,
    computed_for: Cell<Duration>,
}

/// Gives `use_it` the task whose script is running.
#[inline]
pub fn with_task<T>(use_it: impl FnOnce(&Task) -> T) -> T {
    fiber::with_owner(use_it)
}

impl values::parse::Pace for Task {
    fn pace(&self) -> Result<()> {
        self.share_the_thread()
    }
}

impl Task {
    pub fn new(program: Arc<Program>, branch: Branch, vars: Arc<Value>) -> Self {
        Self {
            program,
            branch,
            sandbox: None,
            thrown: Rc::default(),
            missing_text: Rc::default(),
            modules: RefCell::default(),
            depth: 0,
            vars,
            converted_vars: OnceCell::new(),
            fatal: OnceCell::new(),
            balance_at_clock_read: Cell::new(0),
            operations: Cell::new(0),
            items: Cell::new(0),
            next_nesting_check: Cell::new(OPERATIONS_BETWEEN_NESTING_CHECKS.start),
            next_full_check: Cell::new(0),
            slice_began: Cell::new(None),
            computed_for: Cell::default(),
        }
    }

    /// The task of one branch of a `parallel` in this one.
    pub fn fork(&self, branch: Branch) -> Self {
        Self {
            thrown: self.thrown.clone(),
            missing_text: self.missing_text.clone(),
            modules: self.modules.clone(),
            depth: self.depth + 1,
            ..Self::new(self.program.clone(), branch, self.vars.clone())
        }
    }

    pub fn sandboxed(&self, program: Arc<Program>, sandbox: Sandbox) -> Self {
        Self {
            sandbox: Some(sandbox),
            ..Self::new(program, self.branch.clone(), Arc::default())
        }
    }

    /// Runs `body` on a fiber of its own.
    pub fn spawn<T: 'static>(self, body: impl FnOnce(&Self) -> T + 'static) -> Result<Fiber<T>> {
        let memory_limit = match self.sandbox {
            Some(_) => limits::SANDBOX_MEMORY,
            None => limits::MEMORY,
        };
        fiber::spawn(self, memory_limit, body)
    }

    /// Keeps why a document has no text, for the error that using it will give.
    pub fn note_missing_text(&self, reason: &str) {
        self.missing_text.replace(Some(reason.to_owned()));
    }

    pub fn vars(&self) -> Dynamic {
        let convert = || match &*self.vars {
            Value::Null => Dynamic::from_map(rhai::Map::new()),
            vars => values::from_json(vars),
        };
        self.converted_vars.get_or_init(convert).clone()
    }

    pub fn fatal(&self) -> Option<&Error> {
        self.fatal.get()
    }

    /// Ends the task with `error`, whatever the script catches.
    pub fn abort(&self, error: Error) {
        self.fatal.get_or_init(|| error);
    }

    /// Waits for an effect. Inlined, since each move of a large future takes more of the stack.
    #[inline(always)]
    pub fn wait<T>(&self, effect: impl Future<Output = Result<T>>) -> Result<T> {
        let result = self.suspend(pin!(effect))?;
        if self.sandbox.is_none() {
            fiber::with_allowance(Allowance::renew);
        }
        result
    }

    /// The time that passes while the task is suspended is not its own.
    pub(super) fn suspend<T>(&self, future: Pin<&mut dyn Future<Output = T>>) -> Result<T> {
        if let Some(began) = self.slice_began.take() {
            self.add_computing_time(began.elapsed());
        }
        fiber::wait(future).ok_or_else(Error::interrupted)
    }

    pub(super) fn add_computing_time(&self, time: Duration) {
        self.computed_for.update(|so_far| so_far + time);
    }

    /// Call it for each item of a long list, so that other runs get their turns.
    #[inline]
    pub fn count_item(&self) -> Result<()> {
        self.items.update(|items| items + 1);
        match self
            .items
            .get()
            .is_multiple_of(OPERATIONS_BETWEEN_CLOCK_READS)
        {
            true => self.share_the_thread(),
            false => Ok(()),
        }
    }

    /// Fails if allocating `bytes` more would pass the limit.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        fiber::reserve(bytes)
    }

    /// Called before each of Rhai's operations. False if the script must stop.
    #[inline]
    pub fn may_go_on(&self) -> bool {
        if self.fatal.get().is_none()
            && let Err(error) = self.count_operation()
        {
            self.abort(error);
        }
        self.fatal.get().is_none()
    }

    #[inline]
    fn count_operation(&self) -> Result<()> {
        let operations = self.operations.get() + 1;
        self.operations.set(operations);
        fiber::with_allowance(Allowance::check_step)?;
        if fiber::depth() > limits::STACK_FOR_CALLS {
            return Err(limits::calls_too_deep());
        }
        let moved = allocator::balance().abs_diff(self.balance_at_clock_read.get());
        let is_due = operations.is_multiple_of(OPERATIONS_BETWEEN_CLOCK_READS)
            || moved > BYTES_BETWEEN_CLOCK_READS;
        // One operation on a long text can take a good part of the sandbox's time.
        if is_due || self.sandbox.is_some() {
            self.share_the_thread()?;
        }
        Ok(())
    }

    /// Lets other runs have their turn, if this one's is over.
    pub fn share_the_thread(&self) -> Result<()> {
        self.balance_at_clock_read.set(allocator::balance());
        match self.slice_began.get() {
            None => self.slice_began.set(Some(Instant::now())),
            Some(began) if began.elapsed() < TIME_SLICE => {}
            Some(_) => {
                self.suspend(pin!(tokio::task::yield_now()))?;
                self.slice_began.set(Some(Instant::now()));
                self.branch.stopped().map_or(Ok(()), Err)?;
            }
        }
        match self.sandbox {
            Some(_) => Sandbox::check_effort(self.operations.get(), self.computed_for.get()),
            None => Ok(()),
        }
    }

    /// Puts the first full check of nesting off, since that many values have just been walked.
    pub fn note_measured(&self, size: u64) {
        self.next_full_check.set(size);
    }

    /// Rhai copies and drops values by recursion, so a value that nests without end must be found
    /// before the stack overflows. The more a check had to look at, the later comes the next.
    #[inline]
    pub fn check_nesting(&self, scope: &Scope, this: Option<&Dynamic>) {
        if self.operations.get() < self.next_nesting_check.get() {
            return;
        }
        let variables = scope.iter_raw().map(|(_, _, value)| value);
        // Full checks take time in proportion to the operations. A sandbox's data is small, and
        // its code is not trusted.
        let now = self.operations.get();
        let is_full = self.sandbox.is_some() || now >= self.next_full_check.get();
        let width = if is_full { usize::MAX } else { GLANCE };
        match nesting::measure(variables.chain(this), width) {
            Ok(size) => {
                if is_full {
                    self.next_full_check.set(now + size);
                }
                let range = OPERATIONS_BETWEEN_NESTING_CHECKS;
                let interval = (size / 4).clamp(range.start, range.end);
                self.next_nesting_check.set(now + interval);
            }
            Err(error) => self.abort(error),
        }
    }

    pub fn print(&self, text: &str) {
        if let Some(sandbox) = &self.sandbox {
            return sandbox.print(text);
        }
        if let Some(caught_up) = output::backlog()
            && let Err(error) = self.suspend(pin!(self.branch.wait(caught_up))).flatten()
        {
            return self.abort(error);
        }
        self.branch.print(text);
    }
}
