//! Finding the revision that a server speaks: `server/discover` from 2026-07-28, else `initialize`.

use std::time::Duration;

use rmcp::RoleClient;
use rmcp::model::{
    ClientConfig, ClientJsonRpcMessage, ClientNotification, ClientRequest, DiscoverRequest,
    DiscoverRequestParams, ErrorCode, ErrorData, GetExtensions, Implementation, InitializeRequest,
    InitializedNotification, ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage,
};
use rmcp::transport::Transport;
use serde_json::{Value, json};

use super::rpc::error_code;
use crate::config::Server;
use crate::data::effect::json_of;
use crate::data::error::{Error, Kind, Result};
use crate::mcp::link::Link;
use crate::mcp::transport::decode;
use crate::mcp::transport::ticket::{Delivery, Ticket};

/// Far from the ids that rmcp counts up from zero.
const DISCOVER_ID: i64 = 2_000_000_001;
const INITIALIZE_ID: i64 = 2_000_000_002;
/// A child that is silent for this long is sent `initialize` too. If it was only slow to start, it
/// answers both and nothing is lost.
const SILENCE: Duration = Duration::from_millis(300);

/// What the server said of itself.
pub struct Greeting {
    pub revision: ProtocolVersion,
    pub capabilities: Value,
    pub instructions: Value,
}

/// `plain` leaves out the modes of elicitation, for which old Java SDKs refuse a client.
pub fn client_config(server: &Server, plain: bool) -> Result<ClientConfig> {
    let revision = match &server.protocol {
        None => ProtocolVersion::LATEST_WITH_INITIALIZE,
        Some(named) => known_revision(named).map_err(|known| {
            let what = format!("cannot start: its `protocol` must be one of {known}");
            Link::new(&server.name).error(Kind::Config, what)
        })?,
    };
    let mut capabilities = json!({
        "elicitation": if plain { json!({}) } else { json!({ "form": {}, "url": {} }) },
        "extensions": { rmcp::model::TASKS_EXTENSION_ID: {} },
    });
    if server.sampling {
        capabilities["sampling"] = json!({});
    }
    // Some servers put the client's roots, even none, in place of the folders they were given.
    if !server.roots.is_empty() {
        capabilities["roots"] = json!({});
    }
    let capabilities = serde_json::from_value(capabilities).expect("they are written just above");
    let client = Implementation::new("mcp-run", env!("CARGO_PKG_VERSION"));
    Ok(ClientConfig::new(capabilities, client).with_protocol_version(revision))
}

/// The error lists the revisions that we speak.
fn known_revision(named: &str) -> Result<ProtocolVersion, String> {
    let known = ProtocolVersion::KNOWN_VERSIONS;
    let found = known.iter().find(|known| known.as_str() == named).cloned();
    found.ok_or_else(|| Vec::from_iter(known.iter().map(ProtocolVersion::as_str)).join(", "))
}

/// Whether a failed `initialize` says that the server wants `server/discover`.
pub fn wants_discover(refusal: &Error) -> bool {
    let codes = [
        ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
        ErrorCode::METHOD_NOT_FOUND,
    ];
    error_code(refusal).is_some_and(|code| codes.contains(&code))
        || refusal.status.is_some() && refusal.message.contains(ProtocolVersion::LATEST.as_str())
        || refusal.status.is_some() && refusal.message.contains("protocol version")
}

pub struct Handshake<'a, T> {
    pub transport: &'a mut T,
    pub link: &'a Link,
    pub client: &'a ClientConfig,
}

type Answer = Result<Value, ErrorData>;

impl<T: Transport<RoleClient>> Handshake<'_, T> {
    /// `None` if the server is of an earlier revision.
    pub async fn discover(&mut self) -> Result<Option<Greeting>> {
        let mut answer = self.ask_to_discover().await;
        let refusal = match &answer {
            Ok(answer) => answer.as_ref().err().map(json_of),
            Err(error) => error.data.clone(),
        };
        // A server that refuses the revision and yet lists it wants to be asked again.
        if refusal.is_some_and(|refusal| has_latest(&refusal["data"]["supported"])) {
            answer = self.ask_to_discover().await;
        }
        Ok(discovered(answer?))
    }

    async fn ask_to_discover(&mut self) -> Result<Answer> {
        self.send_discover().await?;
        self.answer_to(DISCOVER_ID).await
    }

    pub async fn initialize(&mut self) -> Result<Greeting> {
        self.send_initialize().await?;
        let answer = self.answer_to(INITIALIZE_ID).await?;
        self.initialized(answer).await
    }

    /// The handshake of the revision that the entry names.
    pub async fn as_configured(&mut self) -> Result<Greeting> {
        let revision = &self.client.protocol_version;
        if revision.has_initialize() {
            return self.initialize().await;
        }
        let what = format!(
            "does not speak {}, which its `protocol` names",
            revision.as_str()
        );
        (self.discover().await?).ok_or_else(|| self.link.error(Kind::Server, what))
    }

    /// For a child process.
    pub async fn negotiate(&mut self) -> Result<Greeting> {
        match self.discover_or_initialize().await {
            // It was slow, or not ready, the first time.
            Err(refusal) if wants_discover(&refusal) => self.discover().await?.ok_or(refusal),
            settled => settled,
        }
    }

    /// Tries both on one stream, without waiting long for a server that ignores the first.
    async fn discover_or_initialize(&mut self) -> Result<Greeting> {
        self.send_discover().await?;
        if let Ok(answer) = tokio::time::timeout(SILENCE, self.answer_to(DISCOVER_ID)).await {
            return match discovered(answer?) {
                Some(greeting) => Ok(greeting),
                None => self.initialize().await,
            };
        }
        // From here `initialize` decides, since a server that accepts it may have changed over.
        self.send_initialize().await?;
        let (mut modern, mut refusal) = (None, None);
        let mut pending = vec![DISCOVER_ID, INITIALIZE_ID];
        while !pending.is_empty() {
            let may_be_last = modern.is_some() || refusal.is_some();
            let (id, answer) = tokio::select! {
                answer = self.next_answer() => answer?,
                () = tokio::time::sleep(SILENCE * 10), if may_be_last => break,
            };
            match (id, answer) {
                (Some(DISCOVER_ID), answer) => modern = discovered(answer),
                (Some(INITIALIZE_ID), Err(error)) => refusal = Some(error),
                (Some(INITIALIZE_ID), accepted) => return self.initialized(accepted).await,
                _ => {}
            }
            pending.retain(|pending| Some(*pending) != id);
        }
        match (modern, refusal) {
            (Some(greeting), _) => Ok(greeting),
            (None, Some(refusal)) => self.initialized(Err(refusal)).await,
            (None, None) => Err(self.link.cause()),
        }
    }

    async fn send_discover(&mut self) -> Result<()> {
        let mut request = DiscoverRequest::new(DiscoverRequestParams::default());
        request
            .extensions
            .insert(RequestMetaObject::with_client_context(
                ProtocolVersion::LATEST,
                self.client.client_info.clone(),
                self.client.capabilities.clone(),
            ));
        (self.send(ClientRequest::DiscoverRequest(request), DISCOVER_ID)).await
    }

    async fn send_initialize(&mut self) -> Result<()> {
        let request = InitializeRequest::new(self.client.clone());
        (self.send(ClientRequest::InitializeRequest(request), INITIALIZE_ID)).await
    }

    async fn send(&mut self, mut request: ClientRequest, id: i64) -> Result<()> {
        let ticket = Ticket::default();
        request.extensions_mut().insert(ticket.clone());
        let message = ClientJsonRpcMessage::request(request, RequestId::Number(id));
        let _ = self.transport.send(message).await;
        match ticket.withdraw() {
            Delivery::Failed(error) if error.status.is_some() || !self.link.is_broken() => {
                Err(error)
            }
            // A child that has exited is better explained when its output ends.
            _ => Ok(()),
        }
    }

    async fn answer_to(&mut self, wanted: i64) -> Result<Answer> {
        loop {
            match self.next_answer().await? {
                (Some(id), _) if id != wanted => {}
                (_, answer) => return Ok(answer),
            }
        }
    }

    async fn next_answer(&mut self) -> Result<(Option<i64>, Answer)> {
        let number = |id: RequestId| id.to_string().parse().ok();
        loop {
            match self.transport.receive().await {
                Some(ServerJsonRpcMessage::Response(response)) => {
                    return Ok((number(response.id), Ok(decode::result(response.result))));
                }
                Some(ServerJsonRpcMessage::Error(error)) => {
                    return Ok((error.id.and_then(number), Err(error.error)));
                }
                Some(ServerJsonRpcMessage::Request(ping)) if ping.request.method() == "ping" => {
                    let pong = rmcp::model::ClientResult::empty(());
                    let pong = ClientJsonRpcMessage::response(pong, ping.id);
                    let _ = self.transport.send(pong).await;
                }
                Some(_) => {}
                None => return Err(self.link.cause()),
            }
        }
    }

    async fn initialized(&mut self, answer: Answer) -> Result<Greeting> {
        let mut result = answer.map_err(|error| {
            let data = error
                .data
                .as_ref()
                .map(|d| format!(" ({d})"))
                .unwrap_or_default();
            let what = format!("refused to initialize: {}{data}", error.message);
            let mut refusal = self.link.error(Kind::Server, what);
            refusal.data = serde_json::to_value(error).ok();
            refusal
        })?;
        let named = result["protocolVersion"].as_str().unwrap_or("none");
        // 2024-10-07 was the last draft of the first revision, and early servers still name it.
        let read_as = named.replace("2024-10-07", "2024-11-05");
        let revision = known_revision(&read_as).map_err(|known| {
            let what = format!("speaks revision {named}, not one of {known}");
            self.link.error(Kind::Server, what)
        })?;
        let done = ClientNotification::InitializedNotification(InitializedNotification::default());
        let done = ClientJsonRpcMessage::notification(done);
        // If this is lost, so is the first request, which says why.
        let _ = self.transport.send(done).await;
        Ok(Greeting {
            revision,
            capabilities: result["capabilities"].take(),
            instructions: result["instructions"].take(),
        })
    }
}

fn discovered(answer: Answer) -> Option<Greeting> {
    let mut result = answer
        .ok()
        .filter(|result| has_latest(&result["supportedVersions"]))?;
    Some(Greeting {
        revision: ProtocolVersion::LATEST,
        capabilities: result["capabilities"].take(),
        instructions: result["instructions"].take(),
    })
}

fn has_latest(revisions: &Value) -> bool {
    revisions.as_array().is_some_and(|all| {
        all.iter()
            .any(|named| named == ProtocolVersion::LATEST.as_str())
    })
}
