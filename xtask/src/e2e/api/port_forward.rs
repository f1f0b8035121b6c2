//! `top --cluster`'s port-forward, through the API server to a kubelet that only says no.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use crate::cluster::objects::{self, with};
use crate::cluster::{Certificates, ControlPlane, crypto_provider};
use crate::sandbox;

/// It reaches `top` only through an open tunnel.
pub const GREETING: &str = "the kubelet says hello";

/// Makes a DNS pod on that kubelet's node, which the DNS role may forward to.
pub fn prepare(plane: &ControlPlane) -> Result<()> {
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet()?.port()}},
    });
    let metadata = json!({"name": "node"});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": status});
    plane.api.create(&node)?;
    let pod = with(
        objects::pod("kube-system/dns", &["10.244.9.1"]),
        json!({"metadata": {"labels": {"k8s-app": "kube-dns"}}, "spec": {"nodeName": "node"}}),
    );
    plane.api.create_with_status(&pod)?;

    let role = plane.dns_role()?;
    let rule =
        json!({"apiGroups": [""], "resources": ["pods/portforward"], "verbs": ["get", "create"]});
    let rules: Value =
        role["rules"].as_array().into_iter().flatten().cloned().chain([rule]).collect();
    plane.api.patch(&role, &json!({"rules": rules})).map(drop)
}

/// It ends with the suite.
fn kubelet() -> Result<SocketAddr> {
    let Certificates { server, server_key, .. } = Certificates::generate()?;
    let tls = ServerConfig::builder_with_provider(crypto_provider())
        .with_safe_default_protocol_versions()?;
    let tls = Arc::new(tls.with_no_client_auth().with_single_cert(
        vec![CertificateDer::from_pem_slice(server.as_bytes())?],
        PrivateKeyDer::from_pem_slice(server_key.as_bytes())?,
    )?);
    let listener = TcpListener::bind(sandbox::address())?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let tls = tls.clone();
            thread::spawn(move || greet(client, tls));
        }
    });
    Ok(address)
}

/// RFC 6455, section 4.2.2. Each channel opens with the port, and channel 1 carries errors.
fn greet(client: TcpStream, tls: Arc<ServerConfig>) -> Result<()> {
    let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls)?, client));
    let lines = stream.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let key = head.iter().find_map(|line| line.strip_prefix("Sec-Websocket-Key: "));
    let proof = format!("{}258EAFA5-E914-47DA-95CA-C5AB0DC85B11", key.context("no key")?);
    let proof = BASE64_STANDARD.encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, proof.as_bytes()));
    let reply = stream.get_mut();
    write!(
        reply,
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\
         Sec-WebSocket-Accept: {proof}\r\nSec-WebSocket-Protocol: v4.channel.k8s.io\r\n\r\n"
    )?;
    let port = 9553u16.to_le_bytes();
    for (channel, data) in [(0, &port[..]), (1, &port), (1, GREETING.as_bytes())] {
        reply.write_all(&[&[0x82, 1 + data.len() as u8, channel], data].concat())?;
    }
    std::io::copy(&mut stream, &mut std::io::sink())?;
    Ok(())
}
