//! Serves HTTP/2 and HTTP/1.1 over TLS, as a hosted model's front does.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

/// Makes a CA, and writes its certificate to `ca.pem`.
pub fn acceptor() -> Result<TlsAcceptor> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority
        .distinguished_name
        .push(DnType::CommonName, "Benchmark CA");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    std::fs::write("ca.pem", authority.pem())?;

    let (key, mut own) = (
        KeyPair::generate()?,
        CertificateParams::new(["127.0.0.1".to_owned()])?,
    );
    own.use_authority_key_identifier_extension = true;
    let chain = vec![own.signed_by(&key, &authority)?.der().clone()];
    let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
    let mut config =
        ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

pub async fn serve(
    listener: TcpListener,
    acceptor: TlsAcceptor,
    routes: Router,
    streams: u32,
) -> Result<()> {
    loop {
        let (stream, _) = listener.accept().await?;
        tokio::spawn(connection(
            stream,
            acceptor.clone(),
            routes.clone(),
            streams,
        ));
    }
}

async fn connection(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    routes: Router,
    streams: u32,
) -> Result<()> {
    stream.set_nodelay(true)?;
    let stream = acceptor.accept(stream).await?;
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
    let (stream, service) = (TokioIo::new(stream), TowerToHyperService::new(routes));
    if is_http2 {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        Ok(builder
            .max_concurrent_streams(streams)
            .serve_connection(stream, service)
            .await?)
    } else {
        Ok(http1::Builder::new()
            .serve_connection(stream, service)
            .await?)
    }
}
