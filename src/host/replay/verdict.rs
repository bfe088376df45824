//! Whether an effect is replayed, sent or asked about.

use serde_json::Value;

use super::writes::Guard;
use crate::data::effect::{Record, State};
use crate::data::tool::Class;

pub struct Situation<'a> {
    pub class: Option<Class>,
    pub record: Option<&'a Record>,
    pub guard: Guard,
    /// The server keeps state, and this attempt has replayed calls that its connection never saw.
    pub connection_is_behind: bool,
    /// A person has answered the question that this call's server put.
    pub is_answered: bool,
    /// A person has answered a halt, so the run must take the same path to get there.
    pub keeps_its_path: bool,
    /// The recorded result held a secret that is no longer configured.
    pub secret_is_gone: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Replay,
    Live,
    /// Decide again when other branches have moved on. If none can, this write was passed over.
    Wait(Value),
    InDoubt,
    /// It is new, and this earlier write was passed over.
    Changed(Value),
    StartOver,
    SecretIsGone,
}

pub fn decide(situation: Situation) -> Verdict {
    let Situation { class, record, .. } = situation;
    let identity = record.and_then(|record| record.identity.as_ref());
    let is_write = matches!(class, Some(Class::Write | Class::RepeatableWrite));
    // A read has no intent, so one that failed may have been sent. Its hint has been corrected since.
    let was_read = identity.is_some_and(|identity| identity.after_writes.is_some());
    let was_sent = record.is_some_and(|record| record.write.is_some()) || was_read && is_write;
    let consent = situation.is_answered || record.is_some_and(|record| record.named);
    let once_only = was_sent && class == Some(Class::Write);
    let met_outage = record.is_some_and(Record::met_outage) && !once_only;

    let has_result = match record.map(|record| record.state) {
        Some(State::Done | State::Handled) => !met_outage || situation.keeps_its_path,
        Some(State::Refused) => true,
        // A write that was answered with an error may still have done its work, or part of it.
        Some(State::Failed) => once_only && !consent,
        _ => false,
    };
    match situation.guard {
        _ if has_result && !situation.secret_is_gone => Verdict::Replay,
        _ if has_result && class != Some(Class::Read) => Verdict::SecretIsGone,
        _ if situation.connection_is_behind => Verdict::StartOver,
        _ if once_only && !consent => Verdict::InDoubt,
        // Each of these was asked for before in the same words, or needs no guard.
        _ if !is_write || was_sent || consent || met_outage => Verdict::Live,
        Guard::Clear => Verdict::Live,
        Guard::Pending(write) => Verdict::Wait(write),
        Guard::PassedOver(write) => Verdict::Changed(write),
    }
}
