//! How much memory one fiber may allocate.

use std::cell::Cell;

use super::{allocator, limits};
use crate::data::error::{Error, Kind, Result};

pub struct Allowance {
    limit: usize,
    /// The allocator's balance that the fiber's growth is measured from.
    baseline: Cell<isize>,
    used_at_last_step: Cell<usize>,
}

pub struct Remainder {
    limit: usize,
    used: usize,
}

impl Remainder {
    pub fn on_this_thread(self) -> Allowance {
        let allowance = Allowance::new(self.limit);
        (allowance.baseline).update(|balance| balance.wrapping_sub_unsigned(self.used));
        allowance.used_at_last_step.set(self.used);
        allowance
    }
}

impl Allowance {
    pub fn new(limit: usize) -> Self {
        let baseline = Cell::new(allocator::balance());
        Self {
            limit,
            baseline,
            used_at_last_step: Cell::new(0),
        }
    }

    /// What is left of it, to take to another thread.
    pub fn remainder(&self) -> Remainder {
        Remainder {
            limit: self.limit,
            used: self.used(),
        }
    }

    /// Counts from now, so that what is held already costs nothing.
    pub fn renew(&self) {
        self.baseline.set(allocator::balance());
    }

    /// Runs `others`, whose allocations are not this fiber's.
    pub fn excluding(&self, others: impl FnOnce()) {
        let before = allocator::balance();
        others();
        let theirs = allocator::balance().wrapping_sub(before);
        self.baseline.set(self.baseline.get().wrapping_add(theirs));
    }

    #[inline]
    fn used(&self) -> usize {
        let grown = allocator::balance().wrapping_sub(self.baseline.get());
        grown.max(0) as usize
    }

    /// Fails if allocating `bytes` more would pass the limit.
    #[inline]
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        match self.used().saturating_add(bytes) <= self.limit {
            true => Ok(()),
            false => Err(self.exceeded()),
        }
    }

    /// Called between operations. One that made a large copy is often followed by a larger one, as
    /// in `${text}${text}`, so there must be room for as much again.
    #[inline]
    pub fn check_step(&self) -> Result<()> {
        let used = self.used();
        self.reserve(used.saturating_sub(self.used_at_last_step.replace(used)))
    }

    pub fn exceeded(&self) -> Error {
        let mebibytes = self.limit / limits::MIB;
        let message = format!("the script needs more than {mebibytes} MiB of new memory");
        Error::new(Kind::Limit, message)
            .with_hint("look for a string or an array that grows without end")
    }
}
