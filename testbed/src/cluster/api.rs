//! A small JSON client for the API server, which keeps its connections alive.

use std::io::BufReader;
use std::net::{SocketAddr, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

use crate::http::{self, Response};

/// Enough requests in flight to keep the API server busy while each waits for etcd.
const WRITERS: usize = 8;

type Connection = BufReader<StreamOwned<ClientConnection, TcpStream>>;

/// Threads may share or clone it. An object's `apiVersion`, `kind` and `metadata` give its path.
#[derive(Clone)]
pub struct Api {
    address: SocketAddr,
    token: String,
    tls: Arc<ClientConfig>,
    idle: Arc<Mutex<Vec<Connection>>>,
}

impl Api {
    pub fn new(address: SocketAddr, authority_pem: &str, token: &str) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(authority_pem.as_bytes())?)?;
        let tls = ClientConfig::builder_with_provider(super::crypto_provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { address, token: token.to_owned(), tls: Arc::new(tls), idle: Arc::default() })
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        self.call("GET", path, None)
    }

    pub fn create(&self, object: &Value) -> Result<Value> {
        self.call("POST", &collection_path(object), Some(object))
    }

    /// Creates objects several at a time, in no fixed order.
    pub fn create_all(
        &self,
        objects: impl IntoIterator<Item = Value, IntoIter: Send>,
    ) -> Result<()> {
        let objects = Mutex::new(objects.into_iter());
        let next = || objects.lock().expect("no writer panics").next();
        let write =
            || std::iter::from_fn(next).try_for_each(|object| self.create(&object).map(drop));
        thread::scope(|scope| {
            let writers: Vec<_> = (0..WRITERS).map(|_| scope.spawn(write)).collect();
            writers.into_iter().try_for_each(|writer| writer.join().expect("no writer panics"))
        })
    }

    /// Creates the object, or replaces it whole.
    pub fn apply(&self, object: &Value) -> Result<Value> {
        let path = object_path(object);
        match self.request("PUT", &path, Some(object))? {
            Response { status: 404, .. } => self.create(object),
            response => response.json().with_context(|| format!("PUT {path}")),
        }
    }

    /// Merges `patch` into the object (RFC 7386).
    pub fn patch(&self, object: &Value, patch: &Value) -> Result<Value> {
        self.call("PATCH", &object_path(object), Some(patch))
    }

    /// Creates the object and then writes its `status`, which [`Self::create`] leaves out.
    pub fn create_with_status(&self, object: &Value) -> Result<Value> {
        self.create(object).and_then(|_| self.set_status(object))
    }

    pub fn set_status(&self, object: &Value) -> Result<Value> {
        let patch = serde_json::json!({"status": object["status"]});
        self.call("PATCH", &(object_path(object) + "/status"), Some(&patch))
    }

    pub fn delete(&self, object: &Value) -> Result<Value> {
        self.call("DELETE", &(object_path(object) + "?gracePeriodSeconds=0"), None)
    }

    /// Any request, whatever its status.
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Response> {
        let Self { address, token, .. } = self;
        let body = body.map(Value::to_string).unwrap_or_default();
        let format = if method == "PATCH" { "merge-patch+json" } else { "json" };
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/{format}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        // An idle connection may be to a server that has since been restarted.
        let idle = self.idle.lock().expect("no user of the pool panics").pop();
        match idle.map(|connection| self.exchange(connection, &request)) {
            Some(Ok(response)) => Ok(response),
            _ => self.exchange(self.connect()?, &request),
        }
    }

    fn call(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value> {
        let response = self.request(method, path, body);
        response.and_then(Response::json).with_context(|| format!("{method} {path}"))
    }

    fn connect(&self) -> Result<Connection> {
        let tls = ClientConnection::new(self.tls.clone(), self.address.ip().into())?;
        Ok(BufReader::new(StreamOwned::new(tls, http::connect(self.address)?)))
    }

    fn exchange(&self, mut connection: Connection, request: &str) -> Result<Response> {
        let response = http::exchange(&mut connection, request)?;
        self.idle.lock().expect("no user of the pool panics").push(connection);
        Ok(response)
    }
}

fn collection_path(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap_or_default();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str();
    let scope = namespace.map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    let kind = kind.replace("policy", "policie");
    let ending = if kind.ends_with("ss") {
        "es"
    } else if kind.ends_with('s') {
        ""
    } else {
        "s"
    };
    format!("/{root}/{version}{scope}/{kind}{ending}")
}

fn object_path(object: &Value) -> String {
    format!(
        "{}/{}",
        collection_path(object),
        object["metadata"]["name"].as_str().unwrap_or_default()
    )
}
