//! Giving freed memory back to the system. By itself, mimalloc does so only while a thread allocates.

/// Each thread has a heap of its own, and must call this for that one.
pub fn release_free() {
    unsafe extern "C" {
        safe fn mi_collect(force: bool);
    }
    mi_collect(true);
    // SQLite takes its memory from the C library.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it only gives back pages that hold no allocation.
    unsafe {
        nix::libc::malloc_trim(0);
    }
}
