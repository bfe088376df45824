//! What a server may ask of us: a person's input, a model's answer, and the roots.

mod elicitation;
mod sampling;

use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Value, json};
use url::Url;

use super::Caller;
use super::link::Link;
use crate::config::Server;
use crate::data::error::{Kind, Result};
use crate::data::message::JsonMap;

const ELICITATION: &str = "elicitation/create";
const SAMPLING: &str = "sampling/createMessage";

/// What the server is told.
pub type Reply = Result<Value, ErrorData>;

/// The reply to a request that needs neither the person nor the model.
pub fn automatic(request: &Value, server: &Server) -> Option<Reply> {
    let not_offered = |why: String| Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None));
    Some(match request["method"].as_str().unwrap_or_default() {
        ELICITATION => return None,
        SAMPLING if server.sampling => return None,
        SAMPLING => not_offered("sampling needs `\"sampling\": true` in the server's entry".into()),
        "ping" => Ok(json!({})),
        "roots/list" => Ok(roots(server)),
        other => not_offered(format!("the client has no method `{other}`")),
    })
}

fn roots(server: &Server) -> Value {
    let roots = server.roots.iter().filter_map(|folder| {
        let folder = std::path::absolute(folder).ok()?;
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        Some(json!({ "uri": Url::from_file_path(&folder).ok()?, "name": name }))
    });
    json!({ "roots": roots.collect::<Vec<_>>() })
}

/// The reply to a question that comes outside any tool call.
pub fn outside_a_call(request: &Value) -> Reply {
    match request["method"] == ELICITATION {
        true => Ok(json!({ "action": "cancel" })),
        false => Err(ErrorData::invalid_request("no tool call is waiting", None)),
    }
}

/// The outer error stops the run.
pub async fn answer(
    request: &Value,
    server: &Server,
    caller: Option<&dyn Caller>,
) -> Result<Reply> {
    if let Some(reply) = automatic(request, server) {
        return Ok(reply);
    }
    let Some(caller) = caller else {
        return Ok(outside_a_call(request));
    };
    let params = &request["params"];
    let answered = match request["method"] == ELICITATION {
        true => Box::pin(elicitation::answer(params, &server.name, caller)).await,
        false => Box::pin(sampling::answer(params, caller)).await,
    };
    match answered {
        Ok(result) => Ok(Ok(result)),
        Err(error) if error.stops_run() => Err(error),
        // What the provider said may name the user's account or endpoint.
        Err(error) => {
            let kind = json!(error.kind);
            let message = format!("the client failed with an error of kind {kind}");
            Ok(Err(ErrorData::internal_error(message, None)))
        }
    }
}

/// The `inputResponses` for some `inputRequests`. These have no way to carry an error.
pub async fn answer_all(
    requests: &JsonMap,
    server: &Server,
    link: &Link,
    caller: Option<&dyn Caller>,
) -> Result<JsonMap> {
    let mut answers = JsonMap::new();
    for (key, request) in requests {
        let reply = answer(request, server, caller).await?;
        let result = reply.map_err(|error| {
            let what = format!("asked for what it cannot have: {}", error.message);
            link.error(Kind::Server, what)
        })?;
        answers.insert(key.clone(), result);
    }
    Ok(answers)
}
