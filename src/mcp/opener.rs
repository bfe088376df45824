//! From a server's entry to a connection: which transport, which handshake, and for how long.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::RoleClient;
use rmcp::model::ClientConfig;
use rmcp::transport::Transport;
use tokio::process::Command;

use super::connection::handshake::{Greeting, Handshake, client_config, wants_discover};
use super::connection::{Connection, Inbox, MIN_START_TIME};
use super::link::{Link, not_sent};
use super::retry;
use super::shared::Shared;
use super::transport::legacy_sse::LegacySse;
use super::transport::remote::Remote;
use super::transport::stdio::{Stderr, Stdio};
use super::transport::streamable;
use crate::config::{self, Server};
use crate::data::error::{Error, Kind, Result};
use crate::data::ui::Event;
use crate::system::awake::{sleep, timeout};

const NOTICE_AFTER: Duration = Duration::from_secs(3);
/// How long `server/discover` may take over HTTP before `initialize` is tried.
const HTTP_PROBE_TIME: Duration = Duration::from_secs(2);

/// Opens connections to one server.
pub struct Opener {
    pub server: Arc<Server>,
    pub shared: Arc<Shared>,
    /// Counts the times that its tools may have changed.
    pub tool_changes: Arc<AtomicU64>,
    route: tokio::sync::OnceCell<Route>,
}

enum Route {
    Child(Box<dyn Fn() -> Command + Send + Sync>),
    Remote(Arc<Remote>, Option<bool>),
}

impl Opener {
    pub fn new(server: Server, shared: &Arc<Shared>) -> Self {
        Self {
            server: Arc::new(server),
            shared: shared.clone(),
            tool_changes: Arc::default(),
            route: tokio::sync::OnceCell::new(),
        }
    }

    async fn route(&self) -> Result<&Route> {
        let expand = async || {
            Ok(match self.server.transport(&*self.shared.ui).await? {
                config::Transport::Stdio {
                    program,
                    args,
                    env,
                    cwd,
                } => Route::Child(Box::new(move || {
                    let mut command = Command::new(&program);
                    command.args(&args).env_clear().envs(&env);
                    if let Some(cwd) = &cwd {
                        command.current_dir(cwd);
                    }
                    command
                })),
                config::Transport::Remote {
                    url,
                    headers,
                    legacy_sse,
                    oauth,
                } => {
                    let (name, tasks) = (&self.server.name, &self.shared.tasks);
                    let remote = Remote::new(name, url, &headers, *oauth, tasks)?;
                    Route::Remote(Arc::new(remote), legacy_sse)
                }
            })
        };
        let route = self.route.get_or_try_init(expand).await;
        route.map_err(|mut error: Error| {
            let (name, cause) = (&self.server.name, &error.message);
            error.message = format!("the server `{name}` cannot start: {cause}");
            error
        })
    }

    /// `None` for a server that is a child process.
    pub async fn remote(&self) -> Result<Option<&Remote>> {
        Ok(match self.route().await? {
            Route::Remote(remote, _) => Some(remote),
            Route::Child(_) => None,
        })
    }

    pub async fn open(&self) -> Result<Arc<Connection>> {
        let route = self.route().await?;
        let stderr = Mutex::default();
        let connecting = |plain| {
            let client = client_config(&self.server, plain)?;
            Ok::<_, Error>(Connecting {
                opener: self,
                client,
                stderr: &stderr,
            })
        };
        let (usual, plain) = (connecting(false)?, connecting(true)?);
        let connect = async {
            match retry::while_busy(|| usual.connect(route)).await {
                Err(refusal)
                    if refusal.data.is_some() || matches!(refusal.status, Some(400 | 500)) =>
                {
                    plain.connect(route).await.or(Err(refusal))
                }
                settled => settled,
            }
        };
        let error = tokio::select! {
            biased;
            () = self.shared.stopping.cancelled() => Error::interrupted(),
            connected = connect => match connected {
                Ok(connection) => return Ok(connection),
                Err(error) => error,
            },
            error = usual.too_slow() => error,
        };
        // Whatever became of the handshake, no call was sent.
        Err(not_sent(error))
    }
}

struct Connecting<'a> {
    opener: &'a Opener,
    client: ClientConfig,
    stderr: &'a Mutex<Stderr>,
}

impl Connecting<'_> {
    async fn connect(&self, route: &Route) -> Result<Arc<Connection>> {
        match route {
            Route::Child(command) => self.child(command).await,
            Route::Remote(remote, Some(true)) => self.legacy_sse(remote).await,
            Route::Remote(remote, Some(false)) => self.streamable(remote).await,
            Route::Remote(remote, None) => self.either(remote).await,
        }
    }

    fn link(&self) -> Arc<Link> {
        Link::new(&self.opener.server.name)
    }

    fn handshake<'a, T>(&'a self, transport: &'a mut T, link: &'a Link) -> Handshake<'a, T> {
        Handshake {
            transport,
            link,
            client: &self.client,
        }
    }

    fn finish(
        &self,
        transport: impl Transport<RoleClient> + 'static,
        link: Arc<Link>,
        greeting: Greeting,
    ) -> Arc<Connection> {
        let Opener {
            server,
            shared,
            tool_changes,
            ..
        } = self.opener;
        let inbox = Inbox::new(
            server.clone(),
            shared.clone(),
            tool_changes.clone(),
            self.client.clone(),
        );
        Connection::start(transport, link, greeting, inbox)
    }

    async fn too_slow(&self) -> Error {
        let Opener { server, shared, .. } = self.opener;
        let limit = server.timeout.max(MIN_START_TIME);
        sleep(NOTICE_AFTER).await;
        let notice = format!("starting the server `{}`…", server.name);
        shared.ui.show(Event::Notice(&notice));
        sleep(limit - NOTICE_AFTER).await;
        let what = format!("did not start in {limit:?}{}", self.stderr.lock().tail());
        let hint = "if it is only slow, raise `timeout` in its entry";
        self.link().error(Kind::Timeout, what).with_hint(hint)
    }

    async fn child(
        &self,
        command: &(dyn Fn() -> Command + Send + Sync),
    ) -> Result<Arc<Connection>> {
        let mut probe = self.opener.server.protocol.is_none();
        loop {
            let link = self.link();
            let mut transport = Stdio::start(command(), &link, &self.opener.shared)?;
            *self.stderr.lock() = transport.stderr();
            let mut handshake = self.handshake(&mut transport, &link);
            let greeting = match probe {
                true => handshake.negotiate().await,
                false => handshake.as_configured().await,
            };
            match greeting {
                Ok(greeting) => return Ok(self.finish(transport, link, greeting)),
                // Some servers exit on a method that they do not know.
                Err(error) if probe && error.kind == Kind::Server => probe = false,
                Err(error) => return Err(error),
            }
        }
    }

    async fn legacy_sse(&self, remote: &Arc<Remote>) -> Result<Arc<Connection>> {
        let link = self.link();
        let mut transport = LegacySse::connect(remote, &link).await?;
        let greeting = self.handshake(&mut transport, &link).initialize().await?;
        Ok(self.finish(transport, link, greeting))
    }

    async fn streamable(&self, remote: &Arc<Remote>) -> Result<Arc<Connection>> {
        let discover = async || {
            let link = self.link();
            let mut transport = streamable::connect(remote, &link);
            let greeting = self.handshake(&mut transport, &link).discover().await?;
            Ok::<_, Error>(greeting.map(|greeting| self.finish(transport, link, greeting)))
        };
        let mut was_silent = false;
        let probe = self.opener.server.protocol.is_none();
        if probe {
            match timeout(HTTP_PROBE_TIME, discover()).await {
                Some(Ok(Some(connection))) => return Ok(connection),
                Some(Err(error)) if error.kind == Kind::Auth => return Err(error),
                probed => was_silent = probed.is_none(),
            }
        }
        let link = self.link();
        let mut transport = streamable::connect(remote, &link);
        match self.handshake(&mut transport, &link).as_configured().await {
            Ok(greeting) => Ok(self.finish(transport, link, greeting)),
            Err(refusal) if probe && wants_discover(&refusal) => match discover().await {
                Err(error) if error.kind != Kind::Server => Err(error),
                again => again.ok().flatten().ok_or(refusal),
            },
            // It may be a new server that was slow to wake.
            Err(error) if was_silent && error.kind == Kind::Server => {
                let again = timeout(HTTP_PROBE_TIME * 4, discover()).await;
                again.and_then(|found| found.ok()?).ok_or(error)
            }
            Err(error) => Err(error),
        }
    }

    async fn either(&self, remote: &Arc<Remote>) -> Result<Arc<Connection>> {
        let first = match self.streamable(remote).await {
            Err(error) if error.kind == Kind::Server => error,
            settled => return settled,
        };
        self.legacy_sse(remote).await.map_err(|second| {
            let is_not_sse_either = second.kind == Kind::Server && second.status.is_some();
            if is_not_sse_either { first } else { second }
        })
    }
}
