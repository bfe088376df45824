//! One stub: what a test says that a model, a tool or a service answers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::BoxFuture;
use serde_json::Value;

use super::failure;
use crate::data::effect::excerpt;
use crate::data::error::{Error, Kind, Result};

/// A closure of the test's. An error is what it threw.
pub type Closure = Arc<dyn Fn(Value) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

#[derive(Clone)]
pub enum Response {
    Value(Value),
    Closure(Closure),
}

pub struct Stub {
    /// As the test wrote it, such as `tools.lookup`.
    name: String,
    responses: Vec<Response>,
    /// How many responses are used up. `None` if the only one answers every call.
    used: Option<AtomicUsize>,
}

impl Response {
    /// What is thrown with no kind of its own is of `kind`, as the real thing's failures are.
    pub(super) async fn to(&self, request: Value, kind: Kind) -> Result<Value> {
        match self {
            Self::Value(value) => Ok(value.clone()),
            Self::Closure(closure) => closure(request).await.map_err(|mut thrown| {
                if thrown.kind == Kind::Script {
                    thrown.kind = kind;
                }
                thrown
            }),
        }
    }
}

impl Stub {
    pub fn always(name: String, response: Response) -> Self {
        Self {
            name,
            responses: vec![response],
            used: None,
        }
    }

    pub fn in_order(name: String, responses: Vec<Response>) -> Self {
        Self {
            name,
            responses,
            used: Some(AtomicUsize::new(0)),
        }
    }

    pub(super) async fn respond(&self, request: Value, kind: Kind) -> Result<Value> {
        let next = |used: &AtomicUsize| used.fetch_add(1, Ordering::Relaxed);
        let index = self.used.as_ref().map_or(0, next);
        let Some(response) = self.responses.get(index) else {
            let (name, number) = (&self.name, index + 1);
            let message = format!("the stub `{name}` has no reply left for call {number}");
            let hint = "an array has one reply for each call, and a closure answers any number";
            return Err(failure(message).with_hint(hint));
        };
        response.to(request, kind).await
    }

    /// The test's failure when this stub has given what the real thing never would.
    pub(super) fn misfit(&self, wanted: &str, given: &Value) -> Error {
        misfit(&self.name, wanted, given)
    }
}

pub(super) fn misfit(name: &str, wanted: &str, given: &Value) -> Error {
    let given = match given {
        Value::Null => "()".to_owned(),
        _ => excerpt(&given.to_string(), 200),
    };
    failure(format!(
        "the stub `{name}` must give {wanted}, and gave {given}"
    ))
}
