//! Giving freed memory back to the system. By itself, mimalloc does so only while a thread allocates.

/// Each thread has a heap of its own, and must call this for that one.
pub fn release_free() {
    unsafe extern "C" {
        safe fn mi_collect(force: bool);
    }
    mi_collect(true);
}
