//! Runs synchronous Rhai as a future, on a stack of its own.
//!
//! When a script waits, its fiber hands the awaited future to whoever polls the [`Fiber`]. So the
//! host's code runs on the thread's stack, and fibers' stacks stay shallow.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::allowance::Allowance;
use super::limits;
use crate::data::error::{Context as _, Error, Kind, Result};

/// A stack that was used beyond this is given back to the system, with the pages it touched.
const REUSABLE_DEPTH: usize = 512 * 1024;
/// A thread keeps no more, so that a burst of runs does not hold its memory for good.
const MOST_SPARE_STACKS: usize = 1000;
#[cfg(target_os = "linux")]
const MANY_FIBERS: usize = 1000;

type Poller<'a> = dyn FnMut(&mut Context<'_>) -> Poll<()> + 'a;
/// Points into a suspended fiber's stack, until that fiber is resumed.
type Awaited = *mut Poller<'static>;

/// Lives at the base of a fiber's stack, for as long as its body runs.
struct Frame<'a> {
    /// `None` in [`with_limit`], which cannot wait.
    yielder: Option<&'a Yielder<(), Awaited>>,
    /// What the code on this fiber belongs to.
    owner: &'a dyn Any,
    allowance: Allowance,
    deepest: Cell<usize>,
}

thread_local! {
    /// The fiber whose code is running, or null.
    static CURRENT: Cell<*const Frame<'static>> = const { Cell::new(ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

static ALIVE: AtomicUsize = AtomicUsize::new(0);

pub struct Fiber<T> {
    /// Gives the body's value, and how deep its stack went.
    coroutine: Option<Coroutine<(), Awaited, (T, usize), DefaultStack>>,
    awaited: Option<Awaited>,
}

/// Whether so many fibers exist that work which can wait for one should.
pub fn scarce() -> bool {
    ALIVE.load(Ordering::Relaxed) >= limits::STACKS / 2
}

pub fn spawn<O: Any, T: 'static>(
    owner: O,
    memory_limit: usize,
    body: impl FnOnce(&O) -> T + 'static,
) -> Result<Fiber<T>> {
    if ALIVE.load(Ordering::Relaxed) >= limits::STACKS {
        let message = format!("more than {} runs and branches at once", limits::STACKS);
        return Err(Error::new(Kind::Limit, message).with_hint("run fewer at a time"));
    }
    let stack = match SPARE_STACKS.with_borrow_mut(Vec::pop) {
        Some(stack) => stack,
        None => DefaultStack::new(limits::STACK)
            .context(Kind::Limit, || "cannot reserve a stack for a run".into())?,
    };
    // The coroutine copies its closure onto the new stack, and takes only a small one.
    let start = Box::new((owner, body));
    let coroutine = Coroutine::with_stack(stack, move |yielder, ()| {
        let (owner, body) = *start;
        let frame = Frame {
            yielder: Some(yielder),
            owner: &owner,
            allowance: Allowance::new(memory_limit),
            deepest: Cell::new(0),
        };
        CURRENT.set(ptr::from_ref(&frame).cast());
        (body(&owner), frame.deepest.get())
    });
    ALIVE.fetch_add(1, Ordering::Relaxed);
    Ok(Fiber {
        coroutine: Some(coroutine),
        awaited: None,
    })
}

/// Runs a part of a script's work on a thread that has no fiber, where [`reserve`] still holds.
pub fn with_limit<T>(allowance: Allowance, work: impl FnOnce() -> T) -> T {
    let frame = Frame {
        yielder: None,
        owner: &(),
        allowance,
        deepest: Cell::new(0),
    };
    let _outer = Restore(CURRENT.replace(ptr::from_ref(&frame).cast()));
    work()
}

/// Makes its frame the current one when it is dropped.
struct Restore(*const Frame<'static>);

impl Drop for Restore {
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

#[inline]
fn with_frame<T>(use_it: impl FnOnce(&Frame<'_>) -> T) -> T {
    // SAFETY: `CURRENT` is set only while that fiber's body runs, which its frame outlives, and the
    // reference cannot leave `use_it`, which runs on the same fiber.
    let frame = unsafe { CURRENT.get().as_ref() };
    use_it(frame.expect("scripts run only in fibers"))
}

#[inline]
pub fn with_owner<O: Any, T>(use_it: impl FnOnce(&O) -> T) -> T {
    with_frame(|frame| use_it(frame.owner.downcast_ref().expect("owners are of one type")))
}

#[inline]
pub fn with_allowance<T>(use_it: impl FnOnce(&Allowance) -> T) -> T {
    with_frame(|frame| use_it(&frame.allowance))
}

/// Fails if the running script, if there is one, may not allocate `bytes` more.
#[inline]
pub fn reserve(bytes: usize) -> Result<()> {
    if CURRENT.get().is_null() {
        return Ok(());
    }
    with_allowance(|allowance| allowance.reserve(bytes))
}

/// How many bytes of the running fiber's stack are in use.
#[inline]
pub fn depth() -> usize {
    with_frame(|frame| {
        let here = 0_u8;
        let depth = ptr::from_ref(frame)
            .addr()
            .abs_diff((&raw const here).addr());
        frame.deepest.set(frame.deepest.get().max(depth));
        depth
    })
}

/// Gives back the pages that deeper calls have touched, if so many fibers exist that they add up.
/// Call it before a long wait.
#[inline(never)]
pub fn release_unused_stack() {
    #[cfg(target_os = "linux")]
    if ALIVE.load(Ordering::Relaxed) >= MANY_FIBERS {
        /// Our own functions' frames lie below the depth that Rhai's operations have noted.
        const UNNOTED: usize = 4096;
        /// For the rest of this frame, and the call below.
        const IN_USE: usize = 512;
        let (base, deepest) = with_frame(|it| (ptr::from_ref(it).addr(), it.deepest.take()));
        // SAFETY: it only reads a constant.
        let page = unsafe { nix::libc::sysconf(nix::libc::_SC_PAGESIZE) } as usize;
        let start = (base - deepest - UNNOTED) / page * page;
        let end = ((&raw const page).addr() - IN_USE) / page * page;
        if start < end {
            // SAFETY: those pages are within this stack, since calls may use only half of it. They
            // are below all that is in use, and read as zeros when they are next touched.
            unsafe { nix::libc::madvise(start as *mut _, end - start, nix::libc::MADV_DONTNEED) };
        }
    }
}

/// Suspends the running fiber until `future` is ready. `None` if the fiber is being dropped.
pub fn wait<T>(mut future: Pin<&mut dyn Future<Output = T>>) -> Option<T> {
    let mut output = None;
    let mut poller =
        |cx: &mut Context<'_>| future.as_mut().poll(cx).map(|value| output = Some(value));
    let borrowed: *mut Poller<'_> = &mut poller;
    // SAFETY: only the lifetime changes, and `Fiber::resume` forgets the pointer before this
    // function goes on.
    let awaited = unsafe { std::mem::transmute::<*mut Poller<'_>, Awaited>(borrowed) };
    with_frame(|frame| {
        let yielder = frame.yielder.expect("only fibers wait");
        frame.allowance.excluding(|| yielder.suspend(awaited));
        CURRENT.set(ptr::from_ref(frame).cast());
    });
    output
}

impl<T> Fiber<T> {
    /// Runs the body until it waits or ends.
    fn resume(&mut self) -> Option<T> {
        let _outer = Restore(CURRENT.get());
        self.awaited = None;
        let coroutine = self.coroutine.as_mut().expect("polled after it ended");
        match coroutine.resume(()) {
            CoroutineResult::Yield(awaited) => {
                self.awaited = Some(awaited);
                None
            }
            CoroutineResult::Return((value, deepest)) => {
                let is_kept = deepest < REUSABLE_DEPTH
                    && SPARE_STACKS.with_borrow(Vec::len) < MOST_SPARE_STACKS;
                if let Some(done) = self.coroutine.take().filter(|_| is_kept) {
                    SPARE_STACKS.with_borrow_mut(|spare| spare.push(done.into_stack()));
                }
                Some(value)
            }
        }
    }
}

impl<T> Unpin for Fiber<T> {}

impl<T> Future for Fiber<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<T> {
        loop {
            if let Some(awaited) = self.awaited {
                // SAFETY: the fiber is suspended in `wait`, which owns the poller and its future.
                ready!(unsafe { (*awaited)(cx) });
            }
            if let Some(value) = self.resume() {
                return Poll::Ready(value);
            }
        }
    }
}

impl<T> Drop for Fiber<T> {
    /// Lets the script end as an interrupted one does, which unlike unwinding poisons no lock.
    fn drop(&mut self) {
        while self.awaited.is_some() && !std::thread::panicking() {
            self.resume();
        }
        ALIVE.fetch_sub(1, Ordering::Relaxed);
    }
}
