//! Just enough HTTP/1.1 for probes, metrics and the API server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::wait::PATIENCE;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

impl Response {
    /// The body of a successful response.
    pub fn text(self) -> Result<String> {
        ensure!((200..300).contains(&self.status), "status {}: {:.600}", self.status, self.body);
        Ok(self.body)
    }

    pub fn json(self) -> Result<Value> {
        Ok(serde_json::from_str(&self.text()?)?)
    }
}

/// One plain GET, on a connection of its own.
pub fn get(address: SocketAddr, path: &str) -> Result<Response> {
    let request = format!("GET {path} HTTP/1.1\r\nHost: {address}\r\n\r\n");
    exchange(&mut BufReader::new(connect(address)?), &request)
        .with_context(|| format!("GET http://{address}{path}"))
}

/// Percent-encodes the value of a query parameter.
pub fn escape(value: &str) -> String {
    value.bytes().map(|byte| format!("%{byte:02X}")).collect()
}

pub fn connect(address: SocketAddr) -> Result<TcpStream> {
    let stream = TcpStream::connect_timeout(&address, PATIENCE)
        .with_context(|| format!("cannot connect to {address}"))?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

/// Sends a whole request and reads its response, leaving the connection fit for the next.
pub fn exchange(stream: &mut BufReader<impl Read + Write>, request: &str) -> Result<Response> {
    stream.get_mut().write_all(request.as_bytes())?;
    stream.get_mut().flush()?;
    let status = read_line(stream)?.split(' ').nth(1).context("no status")?.parse()?;
    let (mut length, mut chunked) = (0, false);
    while let Some((name, value)) = read_line(stream)?.to_lowercase().split_once(':') {
        match name {
            "content-length" => length = value.trim().parse()?,
            "transfer-encoding" => chunked = true,
            _ => {}
        }
    }
    let mut body = Vec::new();
    stream.take(length).read_to_end(&mut body)?;
    while chunked {
        let length = u64::from_str_radix(&read_line(stream)?, 16)?;
        stream.take(length).read_to_end(&mut body)?;
        read_line(stream)?;
        chunked = length > 0;
    }
    Ok(Response { status, body: String::from_utf8_lossy(&body).into_owned() })
}

fn read_line(stream: &mut impl BufRead) -> Result<String> {
    let mut line = String::new();
    ensure!(stream.read_line(&mut line)? > 0, "the connection was closed");
    Ok(line.trim_end().to_owned())
}
