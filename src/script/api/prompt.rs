use rhai::Dynamic;

use super::{Call, Outcome, Topic};
use crate::data::error::Kind;
use crate::data::message::JsonMap;
use crate::script::templates::Steps;
use crate::script::values;

#[derive(Clone)]
struct Prompt;

pub const TOPIC: Topic = Topic {
    name: "prompt",
    global: Some(|| Dynamic::from(Prompt)),
    functions: functions! {
        /// Renders a Jinja template. A bare path that ends in `.md`, `.txt`, `.j2` or `.jinja` is a file
        /// beside the script; a module looks beside itself first. Anything else is the template itself.
        ///
        /// Values stay text: nothing in them is rendered or escaped. Maps and arrays are written as
        /// JSON. To write `()`, or to use a name that is not defined, is an error, unless the template tests
        /// it first or gives it a `default`. `include` is relative to the including file.
        ///
        /// Put a user's text among the values, and never in the template.
        ///
        /// ```rhai
        /// prompt.render("Translate into {{ language }}: {{ text }}", #{ language: "French", text: input })
        /// ```
        "prompt.render(template: string, values?: map) -> string" => render,
    },
};

/// A template that turns out to take many steps is begun again on another thread.
fn render(call: &mut Call) -> Outcome {
    let program = &*call.task.program;
    let callers = [&*call.calling_file(), &program.main.path];
    let (template, given) = (call.text(0), call.value(1));
    let render = |steps| {
        let values = given.map_or(Ok(JsonMap::new().into()), values::to_json)?;
        (program.templates).render(&template, &callers, &values, steps)
    };
    if !call.is_large() {
        match render(Steps::Few) {
            Err(error) if error.kind == Kind::Limit => {}
            text => return Ok(text?.into()),
        }
    }
    Ok(call.task.apart(|| render(Steps::All))?.into())
}
