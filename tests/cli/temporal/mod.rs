//! `mcp-run batch --temporal` and `mcp-run worker`, on a real server.

mod cluster;
mod faults;
mod formats;
mod limits;
mod rows;
mod trust;

use crate::batch::{question, shout};
use crate::support::model::{Gate, MockModel};

/// It shouts each question back, and those that it `holds` only once the gate opens.
fn model_that_holds(holds: fn(&str) -> bool) -> (MockModel, Gate) {
    let gate = Gate::default();
    let held = gate.clone();
    let model = MockModel::with(move |request| match holds(question(request)) {
        true => shout(request).hold_after(0, &held),
        false => shout(request),
    });
    (model, gate)
}
