//! What the seam needs to know of an effect.

use crate::data::effect::Effect;
use crate::data::tool::Class;
use crate::data::ui::Question;
use crate::llm::Model;

#[derive(Clone, Copy)]
pub(super) struct Operation<'a> {
    pub effect: Effect<'a>,
    /// `None` for what no write can make stale: a model, a person, the clock.
    pub class: Option<Class>,
    /// With one, the effect is paced, retried and counted as a call.
    pub service: Option<Service<'a>>,
    pub approval: Option<Approval<'a>>,
}

/// What answers a call.
#[derive(Clone, Copy)]
pub(super) enum Service<'a> {
    /// Its calls are paid for, so they are held to the budget.
    Model(&'a Model),
    /// The server of a tool.
    Server(&'a str),
}

/// The effect goes live only if a person agrees.
#[derive(Clone, Copy)]
pub(super) struct Approval<'a> {
    /// What the person knows it as.
    pub name: &'a str,
    /// What an answer of "always" covers, such as a server and its tool.
    pub scope: (&'a str, &'a str),
    pub question: Question<'a>,
}

impl<'a> Operation<'a> {
    pub fn new(effect: Effect<'a>) -> Self {
        Self {
            effect,
            class: None,
            service: None,
            approval: None,
        }
    }

    pub fn read(effect: Effect<'a>) -> Self {
        Self {
            class: Some(Class::Read),
            ..Self::new(effect)
        }
    }

    pub fn paid(effect: Effect<'a>, model: &'a Model) -> Self {
        Self {
            service: Some(Service::Model(model)),
            ..Self::new(effect)
        }
    }

    pub fn is_write(&self) -> bool {
        matches!(self.class, Some(Class::Write | Class::RepeatableWrite))
    }

    pub fn is_to_model(&self) -> bool {
        matches!(self.service, Some(Service::Model(_)))
    }

    pub fn server(&self) -> Option<&'a str> {
        match self.service {
            Some(Service::Server(server)) => Some(server),
            _ => None,
        }
    }
}
