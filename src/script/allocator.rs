//! Counts what each thread allocates, so that a script's memory is bounded without walking values.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mimalloc::MiMalloc;

/// The binary's global allocator. With it, runaway allocation in a script ends in an error.
pub struct Allocator;

thread_local! {
    static BALANCE: Cell<isize> = const { Cell::new(0) };
}

/// Bytes that this thread has allocated, less those it has freed. Only differences mean anything.
#[inline]
pub fn balance() -> isize {
    BALANCE.get()
}

/// Adds to this thread's balance.
#[inline]
pub fn count(bytes: isize) {
    BALANCE.set(BALANCE.get().wrapping_add(bytes));
}

// SAFETY: every call goes to mimalloc unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}
