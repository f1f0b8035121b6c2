//! What a kubeconfig may say about trust, credentials and the way to the API server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};
use serde_json::{Value, json};
use testbed::cluster::objects::with;
use testbed::cluster::relay::Relay;
use testbed::cluster::{Certificates, ControlPlane};
use testbed::openssl::Pki;
use testbed::{process, sandbox, server, wait};

use super::stage::{Pod, Service, allow_client_certificates};
use super::{Tests, port_forward};

/// Writes self-signed CAs, and returns the flags that make the API server present them to a
/// client that asks for these names.
pub fn self_signed_flags(dir: &Path) -> Result<Vec<String>> {
    for name in ["own", "other"] {
        let mut params = CertificateParams::new(["own.test".to_owned()])?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate()?;
        sandbox::write(dir.join(format!("{name}.crt")), params.self_signed(&key)?.pem())?;
        sandbox::write(dir.join(format!("{name}.key")), key.serialize_pem())?;
    }
    let dir = dir.display();
    Ok(vec![format!("--tls-sni-cert-key={dir}/own.crt,{dir}/own.key:own.test,misnamed.test")])
}

pub fn run(tests: &mut Tests, plane: &ControlPlane, client: &Certificates, dir: &Path) {
    let trusting = |root: &str, name: &str| json!({"certificate-authority": dir.join(root), "tls-server-name": name});
    tests.test("kubeconfig: a token, a certificate or a plugin, under either kind of CA", || {
        let service = Service::create(plane, "credentials")?;
        for user in users(plane, client, dir)? {
            for cluster in [json!({}), trusting("own.crt", "own.test")] {
                works(plane, &kubeconfig(plane, cluster, user.clone())?, &service)?;
            }
        }
        Ok(())
    });
    tests.test("kubeconfig: a self-signed CA of another name or key is refused", || {
        for (cluster, cause) in [
            (trusting("own.crt", "misnamed.test"), "not valid for name"),
            (trusting("other.crt", "own.test"), "invalid peer certificate"),
        ] {
            let path = kubeconfig(plane, cluster, json!({"token": plane.dns_token()?}))?;
            let pod = launch(plane, &path)?;
            pod.server.process.wait_for_log(cause)?;
            ensure!(!pod.is_ready()?, "it is ready");
            for command in [&["records"][..], &["top", "--cluster", "--once"]] {
                let said = format!("{:?}", portolan(command, &path));
                ensure!(said.contains("invalid peer certificate"), "{command:?} said {said}");
            }
        }
        Ok(())
    });
    tests.test("kubeconfig: proxy-url", || {
        let service = Service::create(plane, "proxied")?;
        for (scheme, greet) in [("http", greet_http as Greeting), ("socks5", greet_socks)] {
            let url = format!("{scheme}://{}", proxy(greet, plane.address)?);
            // Nothing listens there, so only the proxy leads to the API server.
            let cluster = json!({"server": "https://localhost:1", "proxy-url": url});
            let user = json!({"token": plane.dns_token()?});
            works(plane, &kubeconfig(plane, cluster, user)?, &service)?;
        }
        Ok(())
    });
}

pub fn with_p521(tests: &mut Tests, plane: &ControlPlane, pki: &Pki) {
    tests.test("kubeconfig: P-521 keys, as openssl writes them", || {
        allow_client_certificates(plane)?;
        let [authority, certificate, key] =
            ["ca.crt", "client.crt", "client.key"].map(|f| pki.path(f));
        let cluster = json!({"certificate-authority": authority, "tls-server-name": "p521.test"});
        let user = json!({"client-certificate": certificate, "client-key": key});
        works(plane, &kubeconfig(plane, cluster, user)?, &Service::create(plane, "p521")?)
    });
}

fn users(plane: &ControlPlane, client: &Certificates, dir: &Path) -> Result<[Value; 4]> {
    allow_client_certificates(plane)?;
    let (certificate, key, token) =
        (dir.join("user.crt"), dir.join("user.key"), plane.dns_token()?);
    sandbox::write(&certificate, &client.server)?;
    sandbox::write(&key, &client.server_key)?;
    let plugin = |status: Value| {
        let version = "client.authentication.k8s.io/v1";
        let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        json!({"exec": {
            "apiVersion": version,
            "command": "sh",
            "args": ["-c", r#"printf %s "$CREDENTIAL""#],
            "env": [{"name": "CREDENTIAL", "value": reply.to_string()}],
            "interactiveMode": "Never",
        }})
    };
    Ok([
        json!({"token": token}),
        json!({"client-certificate": certificate, "client-key": key}),
        // It is out of date at once, so the plugin is run again for each request.
        plugin(json!({"token": token, "expirationTimestamp": "2001-01-01T00:00:00Z"})),
        plugin(json!({"clientCertificateData": client.server, "clientKeyData": client.server_key})),
    ])
}

fn kubeconfig(plane: &ControlPlane, cluster: Value, user: Value) -> Result<PathBuf> {
    let mut config: Value = serde_json::from_slice(&std::fs::read(plane.kubeconfig())?)?;
    let entry = &mut config["clusters"][0]["cluster"];
    *entry = with(entry.take(), cluster);
    config["users"][0]["user"] = user;
    let path = plane.file("edited.kubeconfig");
    sandbox::write(&path, config.to_string())?;
    Ok(path)
}

fn launch(plane: &ControlPlane, kubeconfig: &Path) -> Result<Pod> {
    let unused = Relay::start(sandbox::address(), plane.address)?;
    let options = format!("kubeconfig {}\nstartup_timeout 1s", kubeconfig.display());
    Pod::launch(plane, unused, &options, |launch| launch)
}

fn portolan(command: &[&str], kubeconfig: &Path) -> Result<String> {
    let mut portolan = Command::new(server::portolan_binary());
    process::output(portolan.args(command).arg("--kubeconfig").arg(kubeconfig))
}

/// For the server, for a command that reads the records, and for `top`'s port-forward.
fn works(plane: &ControlPlane, kubeconfig: &Path, service: &Service) -> Result<()> {
    launch(plane, kubeconfig)?.gains(service)?;
    let records = portolan(&["records"], kubeconfig)?;
    ensure!(records.contains(service.question.trim_end_matches(" A")), "it listed {records}");
    // A new rule takes a moment to reach the API server's authorizer.
    wait::until("a port-forward", || {
        let said = format!("{:?}", portolan(&["top", "--cluster", "--once"], kubeconfig));
        ensure!(said.contains(port_forward::GREETING), "top said {said}");
        Ok(())
    })
}

/// A proxy's side of the request for a tunnel to `localhost:1`.
type Greeting = fn(&mut TcpStream) -> Result<()>;

fn greet_http(client: &mut TcpStream) -> Result<()> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take::<1>(client)?);
    }
    ensure!(head.starts_with(b"CONNECT localhost:1 "));
    Ok(client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?)
}

/// RFC 1928, sections 3 to 6.
fn greet_socks(client: &mut TcpStream) -> Result<()> {
    ensure!(take(client)? == [5, 1, 0]);
    client.write_all(&[5, 0])?;
    ensure!(take(client)? == *b"\x05\x01\x00\x03\x09localhost\x00\x01");
    Ok(client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?)
}

fn take<const N: usize>(client: &mut TcpStream) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    client.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// It ends with the suite.
fn proxy(greet: Greeting, target: SocketAddr) -> Result<SocketAddr> {
    let listener = TcpListener::bind(sandbox::address())?;
    let address = listener.local_addr()?;
    let tunnel = move |mut client: TcpStream| -> Result<()> {
        greet(&mut client)?;
        let server = TcpStream::connect(target)?;
        thread::scope(|scope| {
            for (mut from, mut to) in [(&client, &server), (&server, &client)] {
                scope.spawn(move || io::copy(&mut from, &mut to).and(to.shutdown(Shutdown::Both)));
            }
        });
        Ok(())
    };
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || tunnel(client));
        }
    });
    Ok(address)
}
