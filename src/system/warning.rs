//! Warnings from code that belongs to no run, such as the store's thread.

use std::sync::{Arc, OnceLock};

use crate::data::ui::{Event, Ui};

static UI: OnceLock<Arc<dyn Ui>> = OnceLock::new();

pub fn show_on(ui: Arc<dyn Ui>) {
    UI.get_or_init(|| ui);
}

pub fn warn(text: &str) {
    if let Some(ui) = UI.get() {
        ui.show(Event::Warning(text));
    }
}
