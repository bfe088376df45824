use std::time::Duration;

use rhai::Dynamic;

use super::{Call, Outcome, Topic};
use crate::data::error::{Error, Kind};
use crate::host::effects;

pub const TOPIC: Topic = Topic {
    name: "Time",
    global: None,
    functions: functions! {
        /// Seconds since 1970, in UTC. A replay gives the time that the first attempt saw.
        ///
        /// ```rhai
        /// now() > 0
        /// ```
        "now() -> float" => now,
        /// Waits, while other runs and branches go on.
        ///
        /// ```rhai
        /// sleep(0.01);
        /// ```
        "sleep(seconds: int | float)" => sleep,
    },
};

fn now(call: &mut Call) -> Outcome {
    Ok(call
        .task
        .wait(effects::clock::now(&call.task.branch))?
        .into())
}

fn sleep(call: &mut Call) -> Outcome {
    let seconds = &call.arguments[0];
    let whole = seconds.as_int().map(|seconds| seconds as f64);
    let duration = Duration::try_from_secs_f64(whole.or(seconds.as_float()).unwrap_or_default())
        .map_err(|_| Error::new(Kind::Script, format!("cannot sleep for {seconds} seconds")))?;
    call.task
        .wait(effects::clock::sleep(&call.task.branch, duration))?;
    Ok(Dynamic::UNIT)
}
