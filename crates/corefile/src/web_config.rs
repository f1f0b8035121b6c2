//! The file that `tls` in `prometheus` names. It has the format of Prometheus's web configuration.

use std::path::Path;

use serde_json::{Map, Value};

use crate::config::{ClientAuth, KeyPair, ServerTls};

/// These tune what Portolan leaves at safe defaults.
const IGNORED: [&str; 6] = [
    "http_server_config",
    "rate_limit",
    "max_version",
    "cipher_suites",
    "curve_preferences",
    "prefer_server_cipher_suites",
];

/// Reads a file's text. Its paths are relative to `folder`.
pub fn parse_web_config(text: &str, folder: &Path) -> Result<ServerTls, String> {
    let file = serde_saphyr::from_str(text).map_err(|error| error.without_snippet().to_string())?;
    let mut file = Section::new(file);
    let mut tls = Section::new(file.0.remove("tls_server_config").unwrap_or_default());
    let mut path = |key| Ok::<_, String>(tls.text(key)?.map(|path| folder.join(path)));
    let (cert, key, ca) = (path("cert_file")?, path("key_file")?, path("client_ca_file")?);
    let client_auth = match tls.text("client_auth_type")?.as_deref() {
        None | Some("NoClientCert") if ca.is_some() => {
            return Err("`client_ca_file` needs a `client_auth_type` that verifies clients".into());
        }
        None | Some("NoClientCert" | "RequestClientCert") => ClientAuth::None,
        Some("RequireAnyClientCert" | "RequireClientCert") => ClientAuth::Any,
        Some("VerifyClientCertIfGiven") => ClientAuth::VerifyIfGiven,
        Some("RequireAndVerifyClientCert") => ClientAuth::Verify,
        Some(_) => {
            return Err(
                "`client_auth_type` is not one of Go's, such as RequireAndVerifyClientCert".into(),
            );
        }
    };
    let only_tls13 = match tls.text("min_version")?.as_deref() {
        None | Some("TLS10" | "TLS11" | "TLS12") => false,
        Some("TLS13") => true,
        Some(_) => return Err("`min_version` is TLS12 or TLS13".into()),
    };
    file.finish()?;
    tls.finish()?;
    let (cert, key) =
        cert.zip(key).ok_or("it needs `tls_server_config` with `cert_file` and `key_file`")?;
    Ok(ServerTls { pair: KeyPair { cert, key }, ca, client_auth, only_tls13 })
}

/// The keys of a mapping that have not been taken yet.
struct Section(Map<String, Value>);

impl Section {
    fn new(value: Value) -> Self {
        Self(if let Value::Object(keys) = value { keys } else { Map::new() })
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.0.remove(key) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text).filter(|text| !text.is_empty())),
            Some(_) => Err(format!("`{key}` must be text")),
        }
    }

    /// Any other key may be meant to keep clients out, as `basic_auth_users` is.
    fn finish(self) -> Result<(), String> {
        let mut set = self.0.iter().filter(|(_, value)| !value.is_null());
        match set.find(|(key, _)| !IGNORED.contains(&key.as_str())) {
            Some((key, _)) => Err(format!(
                "{:?} is not supported; write `cert_file` and `key_file` under `tls_server_config`, \
                 and keep clients out with `client_auth_type` and `client_ca_file`",
                format!("{key:.80}")
            )),
            None => Ok(()),
        }
    }
}
