//! Running scripts from another Rust program.

use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::config::{Config, Options};
use crate::data::error::{Context, Error, Kind, Result};
use crate::host::{self, Function, Settings};
use crate::run::{Job, JobKind, Start};
use crate::script::Engine;
use crate::store::Store;
use crate::system::{runtime, workers};
use crate::terminal::{self, Terminal};

/// Says what a [`Host`] is made of. What it leaves open is found as the command finds it.
#[derive(Default)]
#[must_use]
pub struct Builder {
    options: Options,
    settings: Settings,
    functions: Vec<Function>,
}

/// Servers and models that scripts share. They live on threads of their own, which dropping this
/// stops. Nothing is stored, so a run cannot be resumed.
pub struct Host {
    requests: Option<mpsc::UnboundedSender<Request>>,
    thread: Option<JoinHandle<Result<()>>>,
}

struct Request {
    script: PathBuf,
    input: Value,
    value: oneshot::Sender<Result<Value>>,
}

impl Builder {
    /// As `--config`.
    pub fn config(mut self, file: impl Into<PathBuf>) -> Self {
        self.options.config = Some(file.into());
        self
    }

    /// As `--server`.
    pub fn server(mut self, server: impl Into<String>) -> Self {
        self.options.servers.push(server.into());
        self
    }

    /// As `--model`.
    pub fn model(mut self, model: impl Into<String>) -> Self {
        self.options.model = Some(model.into());
        self
    }

    /// As `--base-url`.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.options.base_url = Some(url.into());
        self
    }

    /// Puts a value into the scripts' `vars`.
    pub fn var(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.settings.vars.insert(name.into(), value.into());
        self
    }

    /// Gives scripts a function. Several runs may call it at once, and those that share the caller's
    /// thread wait while it works.
    pub fn function(
        mut self,
        name: impl Into<String>,
        function: impl Fn(&[Value]) -> Result<Value> + Send + Sync + 'static,
    ) -> Self {
        self.functions.push(Function {
            name: name.into(),
            call: Arc::new(function),
        });
        self
    }

    /// Reads the configuration. Servers start when a script first needs them.
    pub fn build(self) -> Result<Host> {
        let terminal = Terminal::new(terminal::Settings {
            quiet: true,
            ..Default::default()
        });
        let config = Config::load(&self.options)?;
        let host = host::Host::new(config, Store::new(None), terminal, self.settings)?;
        let (requests, queue) = mpsc::unbounded_channel();
        let thread = std::thread::Builder::new()
            .stack_size(runtime::THREAD_STACK)
            .spawn(move || {
                workers::enable();
                runtime::block_on(answer(host, Engine::new(&self.functions), queue))
            });
        Ok(Host {
            requests: Some(requests),
            thread: Some(thread.context(Kind::Limit, || "cannot start a thread".into())?),
        })
    }
}

impl Host {
    /// Starts with no flags.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs the script as it is on disk now, and gives its value. Any executor can wait for this,
    /// and many runs can go on at once. Dropping the future stops the run.
    pub fn run(
        &self,
        script: impl Into<PathBuf>,
        input: impl Into<Value>,
    ) -> impl Future<Output = Result<Value>> + Send {
        let (value, outcome) = oneshot::channel();
        let request = Request {
            script: script.into(),
            input: input.into(),
            value,
        };
        if let Some(requests) = &self.requests {
            // A request that cannot be sent is dropped, which `outcome` then reports.
            let _ = requests.send(request);
        }
        async { outcome.await.map_err(|_| Error::interrupted())? }
    }

    /// [`Self::run`], for a program that is not async.
    pub fn run_blocking(
        &self,
        script: impl Into<PathBuf>,
        input: impl Into<Value>,
    ) -> Result<Value> {
        futures::executor::block_on(self.run(script, input))
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.requests.take();
        // A failure there has ended every run with an error already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

async fn answer(
    host: Arc<host::Host>,
    engine: Engine,
    mut queue: mpsc::UnboundedReceiver<Request>,
) {
    while let Some(Request {
        script,
        input,
        mut value,
    }) = queue.recv().await
    {
        let (host, script) = (Arc::clone(&host), engine.load(&script));
        tokio::task::spawn_local(async move {
            let run = async {
                let script = script?;
                let job = Job::open(&host, JobKind::Once, None, script.path()).await?;
                job.run(
                    &script,
                    Start {
                        input,
                        ..Start::default()
                    },
                )
                .await
                .value
            };
            tokio::select! {
                outcome = run => drop(value.send(outcome)),
                () = value.closed() => {}
            }
        });
    }
    host.shutdown().await;
}
