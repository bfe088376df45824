//! A Rhai engine for each thread. Calling a function counts a reference to it, which cores that
//! shared an engine would contend for.

use parking_lot::Mutex;
use thread_local::ThreadLocal;

pub struct Engines {
    build: Box<dyn Fn() -> rhai::Engine + Send + Sync>,
    /// Built ahead, for the first thread that asks.
    spare: Mutex<Option<rhai::Engine>>,
    by_thread: ThreadLocal<rhai::Engine>,
}

impl Engines {
    pub fn new(build: impl Fn() -> rhai::Engine + Send + Sync + 'static) -> Self {
        Self {
            spare: Mutex::new(Some(build())),
            build: Box::new(build),
            by_thread: ThreadLocal::new(),
        }
    }

    /// The engine of the calling thread.
    pub fn own(&self) -> &rhai::Engine {
        self.by_thread.get_or(|| {
            let spare = self.spare.lock().take();
            spare.unwrap_or_else(&self.build)
        })
    }
}
