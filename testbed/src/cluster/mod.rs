//! A real control plane: etcd and kube-apiserver. No controller runs, so tests write
//! EndpointSlices themselves, and a deleted namespace stays `Terminating`.

mod api;
mod audit;
mod identity;
pub mod objects;
pub mod relay;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
pub use api::Api;
pub use identity::{Certificates, crypto_provider};
use serde_json::{Value, json};

use crate::process::Process;
use crate::{http, sandbox, tools, wait};

/// Where a pod finds its token and its cluster's CA.
pub const SERVICE_ACCOUNT_DIR: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The name of the DNS server's ServiceAccount in `kube-system`, its ClusterRole and its binding.
pub const DNS_ACCOUNT: &str = "coredns";

const SERVICE_RANGES: &str = "10.96.0.0/16,fd00:10:96::/112";
const ADMIN_TOKEN: &str = "admin-of-a-throwaway-cluster";

#[derive(Default)]
pub struct Options {
    /// Where etcd keeps its data, for a cluster that outlives the run. By default, in memory.
    pub data_dir: Option<PathBuf>,
    pub apiserver_flags: Vec<String>,
}

pub struct ControlPlane {
    pub apiserver: Process,
    pub etcd: Process,
    /// A client that may do anything.
    pub api: Api,
    pub address: SocketAddr,
    pub data_dir: PathBuf,
    dir: PathBuf,
}

impl ControlPlane {
    pub fn start() -> Result<Self> {
        Self::start_with(Options::default())
    }

    pub fn start_with(options: Options) -> Result<Self> {
        let dir = sandbox::scratch("control-plane")?;
        let data_dir = options.data_dir.unwrap_or_else(|| dir.join("etcd"));
        let (etcd_address, address) = (sandbox::address(), sandbox::address());
        let mut etcd = Process::spawn("etcd", etcd_command(&data_dir, etcd_address))?;

        let certificates = Certificates::generate()?;
        sandbox::write(dir.join("ca.crt"), &certificates.authority)?;
        sandbox::write(dir.join("tls.crt"), &certificates.server)?;
        sandbox::write(dir.join("tls.key"), &certificates.server_key)?;
        sandbox::write(dir.join("accounts.key"), identity::signing_key()?)?;
        sandbox::write(
            dir.join("tokens.csv"),
            format!("{ADMIN_TOKEN},admin,admin,system:masters\n"),
        )?;
        etcd.wait_ready(|| http::get(etcd_address, "/health")?.text())?;

        let mut command = apiserver_command(&dir, address, etcd_address);
        command.args(audit::flags(&dir)?).args(options.apiserver_flags);
        let apiserver = Process::spawn("kube-apiserver", command)?;
        let api = Api::new(address, &certificates.authority, ADMIN_TOKEN)?;
        let mut plane = Self { apiserver, etcd, api, address, data_dir, dir };
        plane.wait_ready()?;
        for object in identity::dns_account() {
            plane.api.apply(&object)?;
        }
        // A new role takes a moment to reach the API server's authorizer.
        let account = plane.dns_api()?;
        wait::until("the DNS role", || account.get("/api/v1/namespaces"))?;
        plane.write_kubeconfig(&plane.admin_kubeconfig(), ADMIN_TOKEN)?;
        plane.write_kubeconfig(&plane.kubeconfig(), &plane.dns_token()?)?;
        Ok(plane)
    }

    pub fn wait_ready(&mut self) -> Result<()> {
        self.apiserver.wait_ready(|| {
            self.api.request("GET", "/readyz", None)?.text()?;
            self.api.get("/api/v1/namespaces/default/services/kubernetes").map(drop)
        })
    }

    /// Kills the API server if it runs, starts it again and waits for it.
    pub fn restart_apiserver(&mut self) -> Result<()> {
        self.apiserver.restart()?;
        self.wait_ready()
    }

    /// A kubeconfig that may only list and watch, as CoreDNS's role allows.
    pub fn kubeconfig(&self) -> PathBuf {
        self.file("dns.kubeconfig")
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.file("admin.kubeconfig")
    }

    /// One of `ca.crt`, `tls.crt` and `tls.key`, or a place for a file of the caller's.
    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// A newly issued token of [`DNS_ACCOUNT`].
    pub fn dns_token(&self) -> Result<String> {
        let path = format!("/api/v1/namespaces/kube-system/serviceaccounts/{DNS_ACCOUNT}/token");
        let request = json!({"spec": {"expirationSeconds": 86_400}});
        let issued = self.api.request("POST", &path, Some(&request))?.json()?;
        issued["status"]["token"].as_str().map(str::to_owned).context("no token was issued")
    }

    /// A client with only the rights of [`DNS_ACCOUNT`].
    pub fn dns_api(&self) -> Result<Api> {
        Api::new(self.address, &std::fs::read_to_string(self.file("ca.crt"))?, &self.dns_token()?)
    }

    /// The ClusterRole of [`DNS_ACCOUNT`], as it now is.
    pub fn dns_role(&self) -> Result<Value> {
        self.api.get(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{DNS_ACCOUNT}"))
    }

    /// Fills [`SERVICE_ACCOUNT_DIR`] with a new token, and returns the variables that a pod gets.
    pub fn mount_service_account(&self) -> Result<[(&'static str, String); 2]> {
        let dir = Path::new(SERVICE_ACCOUNT_DIR);
        sandbox::write(dir.join("token"), self.dns_token()?)?;
        sandbox::write(dir.join("ca.crt"), std::fs::read(self.file("ca.crt"))?)?;
        sandbox::write(dir.join("namespace"), "kube-system")?;
        Ok([
            ("KUBERNETES_SERVICE_HOST", self.address.ip().to_string()),
            ("KUBERNETES_SERVICE_PORT", self.address.port().to_string()),
        ])
    }

    /// Writes a kubeconfig whose one context is called `test`.
    fn write_kubeconfig(&self, path: &Path, token: &str) -> Result<()> {
        let server = format!("https://{}", self.address);
        let cluster = json!({"server": server, "certificate-authority": self.file("ca.crt")});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        });
        sandbox::write(path, config.to_string())
    }
}

fn etcd_command(data_dir: &Path, address: SocketAddr) -> Command {
    let mut etcd = tools::ETCD.command();
    etcd.arg("--data-dir").arg(data_dir).args([
        format!("--listen-client-urls=http://{address}"),
        format!("--advertise-client-urls=http://{address}"),
        format!("--listen-peer-urls=http://{}", sandbox::address()),
        "--unsafe-no-fsync".to_owned(),
    ]);
    etcd
}

fn apiserver_command(dir: &Path, address: SocketAddr, etcd: SocketAddr) -> Command {
    let mut apiserver = tools::KUBE_APISERVER.command();
    apiserver.current_dir(dir).args([
        &format!("--etcd-servers=http://{etcd}"),
        &format!("--secure-port={}", address.port()),
        &format!("--service-cluster-ip-range={SERVICE_RANGES}"),
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--tls-cert-file=tls.crt",
        "--tls-private-key-file=tls.key",
        "--token-auth-file=tokens.csv",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        "--service-account-key-file=accounts.key",
        "--service-account-signing-key-file=accounts.key",
        // Nothing here creates the `default` account that this plugin wants for each pod.
        "--disable-admission-plugins=ServiceAccount",
    ]);
    apiserver
}
