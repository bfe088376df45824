//! Work that cannot pause, such as matching a pattern. On a large value it is done on a thread of its
//! own, so that the runs which share this one go on meanwhile.

use std::panic::resume_unwind;
use std::pin::pin;
use std::time::Instant;

use rhai::{Array, Dynamic, ImmutableString};
use tokio::sync::{Semaphore, oneshot};

use super::allowance::Allowance;
use super::task::Task;
use super::{allocator, fiber};
use crate::data::error::{Context, Kind, Result};
use crate::system::runtime::THREAD_STACK;

/// The slowest of our functions takes a few milliseconds for this many bytes.
const LARGE: usize = 64 << 10;
const BYTES_PER_ITEM: usize = 16;

/// Each thread holds its work in memory, so a batch of large rows must not start one for every row.
static THREADS: Semaphore = Semaphore::const_new(64);

pub fn is_large<'a>(values: impl IntoIterator<Item = &'a Dynamic>) -> bool {
    is_larger_than(LARGE, values)
}

/// It looks at no more of the values than it takes to tell.
pub fn is_larger_than<'a>(bytes: usize, values: impl IntoIterator<Item = &'a Dynamic>) -> bool {
    fn left_after(budget: usize, value: &Dynamic) -> Option<usize> {
        let budget = budget.checked_sub(BYTES_PER_ITEM)?;
        if let Some(text) = value.read_lock::<ImmutableString>() {
            budget.checked_sub(text.len())
        } else if let Ok(items) = value.as_array_ref() {
            items.iter().try_fold(budget, left_after)
        } else if let Ok(fields) = value.as_map_ref() {
            fields.values().try_fold(budget, left_after)
        } else {
            Some(budget)
        }
    }
    values.into_iter().try_fold(bytes, left_after).is_none()
}

impl Task {
    /// Frees a long array an item at a time, so that other runs get their turns.
    pub fn discard(&self, value: Dynamic) {
        if value.is_array() && !value.is_shared() {
            let items = value.cast::<Array>().into_iter();
            // A run that must stop frees the rest at once.
            let _ = items.map(drop).try_for_each(|()| self.count_item());
        }
    }

    /// Does `work` on another thread. Its memory and time count as this task's.
    pub fn apart<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let _turn = self.suspend(pin!(THREADS.acquire()))?;
        let (began, room) = (Instant::now(), fiber::with_allowance(Allowance::remainder));
        let (running, ended) = oneshot::channel::<()>();
        let measured = move || {
            let (_running, before) = (running, allocator::balance());
            let output = fiber::with_limit(room.on_this_thread(), work);
            (output, allocator::balance().wrapping_sub(before))
        };
        let (output, allocated) = std::thread::scope(|scope| -> Result<_> {
            let thread = std::thread::Builder::new().stack_size(THREAD_STACK);
            let thread = thread.spawn_scoped(scope, measured);
            let thread = thread.context(Kind::Limit, || "cannot start a thread".into())?;
            let _ = self.suspend(pin!(ended))?;
            Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
        })?;
        allocator::count(allocated);
        self.add_computing_time(began.elapsed());
        self.branch.stopped().map_or(output, Err)
    }
}
