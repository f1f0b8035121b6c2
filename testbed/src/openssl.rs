//! Keys and certificates as operators make them, with `openssl`.

use std::path::PathBuf;

use anyhow::Result;

use crate::tools::Tool;
use crate::{process, sandbox};

pub const OPENSSL: Tool = Tool::system("openssl", "openssl");

/// Writes a key after an `EC PARAMETERS` block.
pub const P521: &str = "ecparam -genkey -name secp521r1";

/// A folder with `ca.crt`, and `server` and `client` certificates from it with their keys.
pub struct Pki(PathBuf);

impl Pki {
    /// `generate` makes each key, `convert` may rewrite the two holders' keys, and `hash` is for the
    /// signatures. The server's certificate is for `localhost` and `p521.test`, and marked as a CA. The client's is
    /// of version 1 where `openssl` still makes those.
    pub fn new(generate: &str, convert: Option<&str>, hash: &str, client: &str) -> Result<Self> {
        let pki = Self(sandbox::scratch("pki")?);
        for name in ["ca", "server", "client"] {
            sandbox::write(pki.path(&format!("{name}.key")), pki.run(generate, &[])?)?;
        }
        let mark = "-addext basicConstraints=critical,CA:true";
        pki.run(&format!("req -x509 {hash} -key ca.key -subj /CN=ca -out ca.crt"), &[])?;
        let request = "req -new -key server.key -subj /CN=server -out server.csr";
        pki.run(
            &format!("{request} {mark} -addext subjectAltName=DNS:localhost,DNS:p521.test"),
            &[],
        )?;
        pki.run("req -new -key client.key -out client.csr -subj", &[&format!("/CN={client}")])?;
        for (name, more) in [("server", "-copy_extensions copy"), ("client", "")] {
            let signer = format!("x509 -req {hash} -CA ca.crt -CAkey ca.key -CAcreateserial");
            pki.run(&format!("{signer} {more} -in {name}.csr -out {name}.crt"), &[])?;
            if let Some(convert) = convert {
                let key = format!("{name}.key");
                sandbox::write(pki.path(&key), pki.run(convert, &["-in", &key])?)?;
            }
        }
        Ok(pki)
    }

    pub fn path(&self, name: &str) -> String {
        self.0.join(name).display().to_string()
    }

    /// The certificate, the key and the authority, as a `tls` line names them.
    pub fn files(&self, holder: &str) -> String {
        [&format!("{holder}.crt"), &format!("{holder}.key"), "ca.crt"]
            .map(|f| self.path(f))
            .join(" ")
    }

    /// Runs `openssl` in the folder, with the words of `line` and then `more`.
    pub fn run(&self, line: &str, more: &[&str]) -> Result<String> {
        let mut command = OPENSSL.command();
        process::output(command.args(line.split_whitespace()).args(more).current_dir(&self.0))
    }
}
