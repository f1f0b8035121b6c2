//! The API server's address, its CA and our credentials, which are read again for each new connection.

use std::net::Ipv6Addr;
use std::path::Path;

use kube::config::{self, AuthInfo, Kubeconfig};
use tower::BoxError;

use super::transport::{self, Protocol};
use crate::error::with_causes;
use crate::identity::Identity;
use crate::{Connection, Error};

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub(crate) struct Credentials {
    pub(super) config: kube::Config,
    /// The token is read for each request. `kube` would go on with a rotated token for a minute, and
    /// reject a file that ends in a newline.
    pub(super) token_file: Option<String>,
}

impl Credentials {
    pub fn read(connection: &Connection) -> Result<Self, Error> {
        let kubeconfig = kubeconfig(connection)?;
        let names_a_proxy = names_a_proxy(&kubeconfig);
        let mut config = kube::Config::try_from(kubeconfig).map_err(unusable)?;
        if config.cluster_url.host().is_none()
            || !matches!(config.cluster_url.scheme_str(), Some("http" | "https"))
        {
            let address = config.cluster_url;
            return Err(Error::Connection(format!(
                "the API server's address, {address}, must start with https:// or http://"
            )));
        }
        if config.cluster_url.scheme_str() == Some("http") {
            // Keeps `kube` from looking for the system's CAs, which an image may not have.
            config.root_cert = Some(Vec::new());
        }
        if !names_a_proxy {
            // A pod's HTTPS_PROXY is for the outside world.
            config.proxy_url = None;
        }
        let token_file = config.auth_info.token_file.take();
        Ok(Self { config, token_file })
    }

    /// Finds the mistakes that no retry would mend.
    pub fn check(&self) -> Result<(), Error> {
        transport::dialer(&self.config).map_err(unusable)?;
        self.token_file.as_deref().map(token).transpose()?;
        // A credential plugin may need the network, and must not hold up a start from a snapshot.
        let mut config = self.config.clone();
        (config.auth_info.exec, config.auth_info.auth_provider) = (None, None);
        transport::tls(&config).map(drop).map_err(unusable)
    }

    pub fn identity(&self) -> Identity {
        Identity {
            address: self.config.cluster_url.to_string().trim_end_matches('/').to_owned(),
            authorities: self.config.root_cert.clone().unwrap_or_default(),
        }
    }

    /// A client that sends no token from `token_file`.
    pub(super) fn into_client(self, protocol: Protocol) -> Result<kube::Client, Error> {
        transport::client(&self.config, protocol).map_err(unusable)
    }

    pub(super) fn into_standalone_client(mut self) -> Result<kube::Client, Error> {
        self.check()?;
        if let Some(path) = &self.token_file {
            self.config.auth_info.token = Some(token(path)?.into());
        }
        self.into_client(Protocol::Http1)
    }
}

pub(super) fn token(path: &str) -> Result<String, Error> {
    match std::fs::read_to_string(path) {
        Ok(text) => Ok(text.trim().to_owned()),
        Err(error) => Err(Error::Connection(format!("cannot read the token in {path}: {error}"))),
    }
}

fn kubeconfig(connection: &Connection) -> Result<Kubeconfig, Error> {
    match connection {
        Connection::Default if has_usual_kubeconfig() => Kubeconfig::read().map_err(unusable),
        Connection::Default | Connection::InCluster => in_cluster(),
        Connection::Kubeconfig { path, context } => {
            let mut kubeconfig = match path {
                Some(path) => Kubeconfig::read_from(path).map_err(|error| {
                    Error::Connection(format!(
                        "cannot use {}: {}",
                        path.display(),
                        with_causes(&error)
                    ))
                })?,
                None => Kubeconfig::read().map_err(unusable)?,
            };
            kubeconfig.current_context = context.clone().or(kubeconfig.current_context);
            Ok(kubeconfig)
        }
        Connection::Endpoint { url, tls } => {
            let text = |path: &Path| path.to_string_lossy().into_owned();
            let user = AuthInfo {
                client_certificate: tls.as_ref().map(|tls| text(&tls.cert)),
                client_key: tls.as_ref().map(|tls| text(&tls.key)),
                ..Default::default()
            };
            // As in client-go, an address with no scheme is HTTPS if there are certificates.
            let url = match (url.contains("://"), tls) {
                (true, _) => url.clone(),
                (false, Some(_)) => format!("https://{url}"),
                (false, None) => format!("http://{url}"),
            };
            Ok(lone_context(url, tls.as_ref().map(|tls| text(&tls.ca)), user))
        }
    }
}

fn names_a_proxy(kubeconfig: &Kubeconfig) -> bool {
    let current = kubeconfig.current_context.as_ref();
    let context = kubeconfig.contexts.iter().find(|named| Some(&named.name) == current);
    let chosen = context.and_then(|named| named.context.as_ref()).map(|context| &context.cluster);
    let cluster = kubeconfig.clusters.iter().find(|named| Some(&named.name) == chosen);
    cluster
        .and_then(|named| named.cluster.as_ref()?.proxy_url.as_ref())
        .is_some_and(|url| !url.is_empty())
}

fn has_usual_kubeconfig() -> bool {
    std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty())
        || std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists())
}

/// The namespace of this pod, if the connection is to its own cluster.
pub(crate) fn own_namespace(connection: &Connection) -> Option<String> {
    let path =
        (*connection == Connection::InCluster).then(|| format!("{SERVICE_ACCOUNT}/namespace"));
    Some(std::fs::read_to_string(path?).ok()?.trim().to_owned())
}

fn in_cluster() -> Result<Kubeconfig, Error> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let (Some(host), Some(port)) =
        (variable("KUBERNETES_SERVICE_HOST"), variable("KUBERNETES_SERVICE_PORT"))
    else {
        return Err(Error::Connection(
            "no cluster to follow: this is not a pod (KUBERNETES_SERVICE_HOST or KUBERNETES_SERVICE_PORT is unset); \
             name one with --kubeconfig FILE, or serve files with --manifests PATH"
                .to_owned(),
        ));
    };
    let user =
        AuthInfo { token_file: Some(format!("{SERVICE_ACCOUNT}/token")), ..Default::default() };
    Ok(lone_context(service_url(&host, &port), Some(format!("{SERVICE_ACCOUNT}/ca.crt")), user))
}

fn service_url(host: &str, port: &str) -> String {
    match host.parse::<Ipv6Addr>() {
        Ok(address) => format!("https://[{address}]:{port}"),
        Err(_) => format!("https://{host}:{port}"),
    }
}

fn lone_context(url: String, ca_file: Option<String>, user: AuthInfo) -> Kubeconfig {
    let name = || "portolan".to_owned();
    let cluster =
        config::Cluster { server: Some(url), certificate_authority: ca_file, ..Default::default() };
    let context = config::Context { cluster: name(), user: Some(name()), ..Default::default() };
    Kubeconfig {
        clusters: vec![config::NamedCluster {
            name: name(),
            cluster: Some(cluster),
            ..Default::default()
        }],
        auth_infos: vec![config::NamedAuthInfo {
            name: name(),
            auth_info: Some(user),
            ..Default::default()
        }],
        contexts: vec![config::NamedContext {
            name: name(),
            context: Some(context),
            ..Default::default()
        }],
        current_context: Some(name()),
        ..Default::default()
    }
}

fn unusable(error: impl Into<BoxError>) -> Error {
    let error = error.into();
    Error::Connection(format!("cannot use the API server's settings: {}", with_causes(&*error)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_chosen_cluster_names_a_proxy() {
        let mut kubeconfig = lone_context("https://api.test".into(), None, AuthInfo::default());
        let mut other = kubeconfig.clusters[0].clone();
        other.name = "other".into();
        other.cluster.as_mut().unwrap().proxy_url = Some("http://proxy.test:3128".into());
        kubeconfig.clusters.push(other);
        assert!(!names_a_proxy(&kubeconfig));
        kubeconfig.contexts[0].context.as_mut().unwrap().cluster = "other".into();
        assert!(names_a_proxy(&kubeconfig));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_refused_without_its_password() {
        let connection = Connection::Endpoint { url: "http://api.test".into(), tls: None };
        let mut credentials = Credentials::read(&connection).unwrap();
        for url in ["https://proxy.test", "http://me:secret@proxy.test"] {
            credentials.config.proxy_url = Some(url.parse().unwrap());
            let error = credentials.check().unwrap_err().to_string();
            assert!(error.contains("proxy-url must be") && !error.contains("secret"), "{error}");
        }
    }

    #[test]
    fn the_service_host_may_be_a_name_or_either_family() {
        assert_eq!(service_url("10.96.0.1", "443"), "https://10.96.0.1:443");
        assert_eq!(service_url("fd00:10:96::1", "443"), "https://[fd00:10:96::1]:443");
        assert_eq!(service_url("api.example", "6443"), "https://api.example:6443");
    }
}
