use rhai::Dynamic;

use super::{Call, Outcome, Topic};
use crate::host::effects;

#[derive(Clone)]
struct User;

pub const TOPIC: Topic = Topic {
    name: "user",
    global: Some(|| Dynamic::from(User)),
    functions: functions! {
        /// Puts a question to the person at the terminal. With nobody there the run halts, and
        /// `mcp-run resume --answer TEXT` goes on with it.
        "user.ask(question: string) -> string" => ask,
        /// Like `user.ask`, for a yes or a no.
        "user.confirm(question: string) -> bool" => confirm,
        /// Shows a warning on stderr, once in a command.
        ///
        /// ```rhai
        /// user.warn("there are no notes yet");
        /// ```
        "user.warn(text: string)" => warn,
    },
};

fn ask(call: &mut Call) -> Outcome {
    let answer = call
        .task
        .wait(effects::user::ask(&call.task.branch, &call.text(0)))?;
    Ok(answer.into())
}

fn confirm(call: &mut Call) -> Outcome {
    let answer = call
        .task
        .wait(effects::user::confirm(&call.task.branch, &call.text(0)))?;
    Ok(answer.into())
}

fn warn(call: &mut Call) -> Outcome {
    call.task.branch.warn_once(call.text(0).into());
    Ok(Dynamic::UNIT)
}
