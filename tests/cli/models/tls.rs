//! The client as hosted models meet it: over TLS, with a private CA, and through a proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use crate::support::model::{MockModel, text};
use crate::support::{Project, wait_until};

/// Ends TLS in front of a mock. It is also a proxy, whose tunnels all lead to itself.
struct Front {
    port: u16,
    authority: String,
    _runtime: Runtime,
}

impl Front {
    fn of(model: &MockModel) -> Self {
        let behind = model.address();
        Self::new(&[], move |client, acceptor| {
            relay(client, acceptor, behind.clone())
        })
    }

    fn new<F: Future<Output: Send> + Send + 'static>(
        protocols: &[&str],
        serve: impl Fn(TcpStream, TlsAcceptor) -> F + Send + 'static,
    ) -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority
            .distinguished_name
            .push(DnType::CommonName, "Test CA");
        let authority =
            CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let names = CertificateParams::new(["127.0.0.1".to_owned(), "model.invalid".to_owned()]);
        let certificate = names.unwrap().signed_by(&key, &authority).unwrap();
        let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
        let config = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        );
        let config = config
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let mut config = config
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap();
        config.alpn_protocols = protocols
            .iter()
            .map(|name| name.as_bytes().into())
            .collect();
        let acceptor = TlsAcceptor::from(Arc::new(config));

        let runtime = Runtime::new().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, acceptor.clone()));
            }
        });
        Self {
            port,
            authority: authority.pem(),
            _runtime: runtime,
        }
    }
}

async fn relay(
    mut client: TcpStream,
    acceptor: TlsAcceptor,
    behind: String,
) -> std::io::Result<()> {
    let mut first = [0];
    client.peek(&mut first).await?;
    if first == *b"C" {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(client.read_u8().await?);
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    }
    let mut client = acceptor.accept(client).await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(behind).await?).await?;
    Ok(())
}

const TWICE: &str = r#"llm.chat("a").content + llm.chat("b").content"#;

#[test]
fn a_private_ca_is_trusted_once_it_is_named() {
    let model = MockModel::replies([text("half an answer").cut_after(1), text("a"), text("b")]);
    let front = Front::of(&model);
    let url = format!("https://127.0.0.1:{}/v1", front.port);
    let project = Project::script(TWICE)
        .env("BASE_URL", url)
        .file("ca.pem", &front.authority);
    project
        .run(&["main.rhai"])
        .exits(1)
        .stderr_has("certificate")
        .stderr_has("SSL_CERT_FILE");
    assert_eq!(model.connections(), 0);

    let project = project.env("SSL_CERT_FILE", "ca.pem");
    project
        .run(&["main.rhai"])
        .prints("ab\n")
        .stderr_has("the connection was lost");
    assert_eq!(model.connections(), 2);
}

#[test]
fn the_connection_is_made_while_the_script_does_other_work_and_carries_nothing_until_then() {
    let model = MockModel::with(|_| text("a"));
    let front = Front::of(&model);
    let script = r#"
        while !fs.exists("go") { sleep(0.02); }
        if input == "ask" { llm.chat("a").content } else { "not asked" }"#;
    for (input, printed, requests) in [("pass", "not asked\n", 0), ("ask", "a\n", 1)] {
        let project = Project::script(script)
            .env("BASE_URL", format!("https://127.0.0.1:{}/v1", front.port))
            .env("SSL_CERT_FILE", "ca.pem")
            .file("ca.pem", &front.authority);
        let before = model.connections();
        let mut running = project.spawn(&["main.rhai", input]);
        running.close_stdin();
        wait_until("the early connection", || model.connections() > before);
        project.write("go", "");
        running.wait().prints(printed);
        assert_eq!(model.received().len(), requests);
    }
}

#[test]
fn an_early_connection_that_failed_costs_the_call_no_try() {
    let model = MockModel::with(|_| text("a"));
    let (behind, connections) = (model.address(), Arc::new(AtomicUsize::new(0)));
    let counted = Arc::clone(&connections);
    let front = Front::new(&[], move |client, acceptor| {
        let is_first = counted.fetch_add(1, Ordering::SeqCst) == 0;
        let relayed = (!is_first).then(|| relay(client, acceptor, behind.clone()));
        futures::future::OptionFuture::from(relayed)
    });
    let script = r#"while !fs.exists("go") { sleep(0.02); } sleep(0.3); llm.chat("a").content"#;
    let project = Project::script(script)
        .env("BASE_URL", format!("https://127.0.0.1:{}/v1", front.port))
        .env("SSL_CERT_FILE", "ca.pem")
        .file("ca.pem", &front.authority);
    let running = project.spawn(&["main.rhai"]);
    wait_until("the early connection", || {
        connections.load(Ordering::SeqCst) > 0
    });
    project.write("go", "");
    let ran = running.wait().prints("a\n");
    assert!(!ran.stderr.contains("cannot connect"), "{}", ran.stderr);
}

#[test]
fn a_proxy_carries_the_connection() {
    let model = MockModel::with(|_| text("a"));
    let front = Front::of(&model);
    let project = Project::script(TWICE)
        .env("BASE_URL", "https://model.invalid/v1")
        .env("HTTPS_PROXY", format!("http://127.0.0.1:{}", front.port))
        .env("SSL_CERT_FILE", "ca.pem")
        .file("ca.pem", &front.authority);
    project.run(&["main.rhai"]).prints("aa\n");
    assert_eq!(model.received()[0].headers["host"], "model.invalid");
}

#[test]
fn more_requests_than_a_connection_has_streams_are_all_in_flight() {
    let (all_have_come, connections) = (
        Arc::new(tokio::sync::Barrier::new(250)),
        Arc::new(AtomicUsize::new(0)),
    );
    let answer = move |body: String| async move {
        if !body.contains("first") {
            all_have_come.wait().await;
        }
        r#"{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}]}"#
    };
    let (service, counted) = (
        TowerToHyperService::new(axum::Router::new().fallback(answer)),
        Arc::clone(&connections),
    );
    let front = Front::new(&["h2"], move |client, acceptor| {
        let service = service.clone();
        counted.fetch_add(1, Ordering::SeqCst);
        async move {
            let client = TokioIo::new(acceptor.accept(client).await.unwrap());
            let mut server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            server
                .max_concurrent_streams(100)
                .serve_connection(client, service)
                .await
        }
    });
    Project::script(r#"llm.chat("first"); parallel(0..250, |n| llm.chat(`${n}`).content, #{ limit: 250 }).len()"#)
        .env("BASE_URL", format!("https://127.0.0.1:{}/v1", front.port))
        .env("SSL_CERT_FILE", "ca.pem")
        .file("ca.pem", &front.authority)
        .run(&["main.rhai"])
        .prints("250\n");
    assert_eq!(connections.load(Ordering::SeqCst), 3);
}
