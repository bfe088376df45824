//! Giving freed memory back to the system. By itself, mimalloc does so only while a thread allocates.

/// Has freed pages given back within half a second. By default they are kept for four seconds.
pub fn release_sooner() {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 100);
}

/// Each thread has a heap of its own, and must call this for that one.
pub fn release_free() {
    mimalloc::collect(true);
    // SQLite takes its memory from the C library.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only gives back pages that hold no allocation.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
