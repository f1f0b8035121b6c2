//! A stand-in for the kubelet behind the API server's port-forward. It says no to `top`'s usual port,
//! and forwards any other to the sandbox's loopback.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use testbed::cluster::objects::{self, with};
use testbed::cluster::{Certificates, ControlPlane, crypto_provider};
use testbed::sandbox;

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
    let port = head.first().and_then(|line| line.split_once("port=")?.1.split([' ', '&']).next());
    let port: u16 = port.context("no port")?.parse()?;
    for channel in [0, 1] {
        send(reply, channel, &port.to_le_bytes())?;
    }
    match (port != 9553).then(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port))) {
        Some(Ok(server)) => return forward(stream.into_inner(), server),
        Some(Err(error)) => send(reply, 1, error.to_string().to_lowercase().as_bytes())?,
        None => send(reply, 1, GREETING.as_bytes())?,
    }
    std::io::copy(&mut stream, &mut std::io::sink())?;
    Ok(())
}

/// Copies both ways until either side closes. TLS cannot be split between threads, so it takes turns.
fn forward(
    mut client: StreamOwned<ServerConnection, TcpStream>,
    mut server: TcpStream,
) -> Result<()> {
    for socket in [&client.sock, &server] {
        socket.set_read_timeout(Some(Duration::from_millis(10)))?;
    }
    let (mut frames, mut data) = (Vec::new(), Vec::new());
    while read_some(&mut client, &mut frames)? && read_some(&mut server, &mut data)? {
        while let Some(message) = take_frame(&mut frames) {
            server.write_all(message.strip_prefix(&[0]).context("the client has closed")?)?;
        }
        std::mem::take(&mut data).chunks(16_000).try_for_each(|part| send(&mut client, 0, part))?;
    }
    client.write_all(&[0x88, 0])?;
    // Closing with the client's own close unread would reset the connection.
    while read_some(&mut client, &mut frames)? && take_frame(&mut frames).is_none() {}
    Ok(())
}

/// Appends what has come, and says whether the stream is still open.
fn read_some(stream: &mut impl Read, bytes: &mut Vec<u8>) -> Result<bool> {
    let mut buffer = [0; 16_384];
    match stream.read(&mut buffer) {
        Ok(0) => return Ok(false),
        Ok(count) => bytes.extend(&buffer[..count]),
        Err(error) if error.kind() == ErrorKind::WouldBlock => {}
        Err(error) => return Err(error.into()),
    }
    Ok(true)
}

/// RFC 6455, section 5.2: one binary frame, of less than 64 KiB.
fn send(client: &mut impl Write, channel: u8, data: &[u8]) -> Result<()> {
    let length = match u16::try_from(1 + data.len())? {
        short @ ..126 => vec![short as u8],
        long => [&[126][..], &long.to_be_bytes()].concat(),
    };
    Ok(client.write_all(&[&[0x82][..], &length, &[channel], data].concat())?)
}

/// Unmasks the first frame, if it is whole. No request here needs a length of eight bytes.
fn take_frame(bytes: &mut Vec<u8>) -> Option<Vec<u8>> {
    let (start, len) = match bytes.get(1)? & 0x7f {
        126 => (8, u16::from_be_bytes([*bytes.get(2)?, *bytes.get(3)?]).into()),
        len => (6, usize::from(len)),
    };
    let (mask, payload) = bytes.get(start - 4..start + len)?.split_at(4);
    let message = payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect();
    bytes.drain(..start + len);
    Some(message)
}
