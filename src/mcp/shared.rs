//! What all of a pool's connections have in common.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::data::ui::Ui;

pub struct Shared {
    pub ui: Arc<dyn Ui>,
    pub stopping: CancellationToken,
    /// Tasks that close a connection or stop a process. Shutdown waits for them.
    pub tasks: TaskTracker,
}

impl Shared {
    pub fn new(ui: Arc<dyn Ui>) -> Arc<Self> {
        Arc::new(Self {
            ui,
            stopping: CancellationToken::new(),
            tasks: TaskTracker::new(),
        })
    }
}
