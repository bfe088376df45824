//! Streamable HTTP. rmcp keeps the session, resumes streams and makes the headers; this makes the
//! requests, so that each failure says whether the server may have acted.

mod reader;

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use http::header::ACCEPT;
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig,
    StreamableHttpError, StreamableHttpPostResponse as Posted,
};
use sse_stream::Sse;
use tokio_util::sync::CancellationToken;

use reader::{Headers, Reader, from_stream};

use super::remote::{EVENT_STREAM, JSON_OR_EVENTS, Remote, header, is_event_stream, read_events};
use super::ticket::{Ticket, deliver};
use crate::data::error::{Error, Kind, Result};
use crate::mcp::link::{Link, not_sent};
use crate::mcp::response::{read_body, shown};

const SESSION: &str = "mcp-session-id";
/// Each may need a socket. Further requests wait their turn.
const MAX_REQUESTS_AT_ONCE: usize = 4096;
const MAX_RECONNECTS: usize = 3;
const END_SESSION_WAIT: Duration = Duration::from_millis(500);
const LISTENING_WAIT: Duration = Duration::from_millis(500);
/// The codes with which the SDKs' transports refuse a session that they do not know.
const SESSION_ERRORS: [i32; 2] = [-32_000, -32_001];
const LOST_SESSION: [&str; 2] = ["session id", "server not initialized"];

type Failure = StreamableHttpError<Error>;

#[derive(Clone)]
pub struct Requests {
    remote: Arc<Remote>,
    link: Arc<Link>,
    /// Cancelled once the session's own stream is open or refused. Servers drop a question that
    /// they would send there before that, so the first call waits for it.
    listening: CancellationToken,
}

pub fn connect(remote: &Arc<Remote>, link: &Arc<Link>) -> StreamableHttpClientTransport<Requests> {
    let mut backoff = ExponentialBackoff::default();
    backoff.max_times = Some(MAX_RECONNECTS);
    // rmcp's own recovery fails the other calls in flight as if the server had answered them.
    let mut config = StreamableHttpClientTransportConfig::with_uri(shown(&remote.url))
        .reinit_on_expired_session(false)
        .max_concurrent_requests(MAX_REQUESTS_AT_ONCE);
    config.retry_config = Arc::new(backoff);
    let requests = Requests {
        remote: remote.clone(),
        link: link.clone(),
        listening: CancellationToken::new(),
    };
    StreamableHttpClientTransport::with_client(requests, config)
}

impl Requests {
    fn request(&self, method: Method, session: Option<&str>, headers: Headers) -> RequestBuilder {
        let request = self.remote.request(method, &self.remote.url);
        let request = request.headers(headers.into_iter().collect());
        match session {
            Some(session) => request.header(SESSION, session),
            None => request,
        }
    }

    async fn post(
        &self,
        message: ClientJsonRpcMessage,
        session: Option<&str>,
        headers: Headers,
    ) -> Result<Posted> {
        let reader = Reader::new(&message, &headers);
        let request = self.request(Method::POST, session, headers).json(&message);
        let request = request.header(ACCEPT, JSON_OR_EVENTS);
        let response = self.remote.send(&self.link, request).await?;
        let id = reader.request.as_ref();
        if !response.status().is_success() {
            return self.refused(response, id, session.is_some()).await;
        }
        if id.is_none() || response.status() == StatusCode::ACCEPTED {
            return Ok(Posted::Accepted);
        }
        let session = header(&response, SESSION).map(str::to_owned);
        if is_event_stream(&response) {
            let events = read_events(self.link.clone(), response);
            return from_stream(events, session, reader).await;
        }
        let status = response.status();
        match reader
            .answer_in(read_body(&self.link, response).await?)
            .await
        {
            Some(ServerJsonRpcMessage::Error(error)) => {
                let error = ServerJsonRpcMessage::error(error.error, id.cloned());
                Ok(Posted::Json(error, session))
            }
            Some(answer) => Ok(Posted::Json(answer, session)),
            None => {
                let what = format!("does not speak MCP at {}", shown(&self.remote.url));
                let mut error = self.link.error(Kind::Server, what).mark_unanswered();
                error.status = Some(status.as_u16());
                Err(error)
            }
        }
    }

    async fn refused(
        &self,
        response: Response,
        id: Option<&RequestId>,
        in_session: bool,
    ) -> Result<Posted> {
        let status = response.status();
        if status == StatusCode::TOO_MANY_REQUESTS {
            return Err(self.remote.failure(&self.link, response).await);
        }
        let body = read_body(&self.link, response).await.unwrap_or_default();
        let answer = match Reader::default().answer_in(body.clone()).await {
            Some(ServerJsonRpcMessage::Error(error)) if id.is_some() && error.id.as_ref() == id => {
                Some(error)
            }
            _ => None,
        };
        // The specification says 404. Many servers copy an example that says 400.
        let says = |words: &&str| body.to_lowercase().contains(words);
        let lost_session = status == StatusCode::NOT_FOUND
            || status == StatusCode::BAD_REQUEST && LOST_SESSION.iter().any(says);
        let lost_session = in_session && lost_session;
        if lost_session {
            self.link.mark_broken();
        }
        let failure = self.remote.status_error(&self.link, status, &body);
        match answer {
            // A tool's own error may have that status and those words too.
            Some(answer) if !(lost_session && SESSION_ERRORS.contains(&answer.error.code.0)) => {
                Ok(Posted::Json(ServerJsonRpcMessage::Error(answer), None))
            }
            _ if lost_session => Err(not_sent(failure)),
            _ => Err(failure),
        }
    }
}

impl StreamableHttpClient for Requests {
    type Error = Error;

    async fn post_message(
        &self,
        _uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Failure> {
        if let ClientJsonRpcMessage::Request(sent) = &message
            && session.is_some()
            && sent.request.method() == "tools/call"
        {
            let _ = tokio::time::timeout(LISTENING_WAIT, self.listening.cancelled()).await;
            self.listening.cancel();
        }
        let ticket = Ticket::of(&message);
        let post = self.post(message, session.as_deref(), headers);
        deliver(ticket, post).await.map_err(Failure::Client)
    }

    async fn delete_session(
        &self,
        _uri: Arc<str>,
        session: Arc<str>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        if !self.link.is_broken() {
            let request = self.request(Method::DELETE, Some(&session), headers);
            let _ =
                tokio::time::timeout(END_SESSION_WAIT, self.remote.send(&self.link, request)).await;
        }
        Ok(())
    }

    async fn get_stream(
        &self,
        _uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event_id: Option<String>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, Failure> {
        let mut request = self.request(Method::GET, session.as_deref(), headers);
        if let Some(id) = last_event_id {
            request = request.header("last-event-id", id);
        }
        let request = request.header(ACCEPT, EVENT_STREAM);
        let response = self.remote.send(&self.link, request).await;
        self.listening.cancel();
        match response {
            Ok(response) if response.status().is_success() && is_event_stream(&response) => {
                Ok(Reader::default().for_rmcp(read_events(self.link.clone(), response)))
            }
            Ok(response) if response.status().is_server_error() => {
                let failure = self.remote.failure(&self.link, response).await;
                Err(Failure::Client(failure))
            }
            // Not `SessionExpired`, for which rmcp would make up an answer to the waiting call.
            _ => Err(Failure::ServerDoesNotSupportSse),
        }
    }
}
