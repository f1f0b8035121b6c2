//! `tls` gives `tls://` keys their certificate.

use std::path::PathBuf;

use super::{Block, KeyPair};
use crate::line::{Line, Options};

/// The settings of a port that serves TLS.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerTls {
    /// The server shows this certificate.
    pub pair: KeyPair,
    /// A PEM file with the authorities of clients' certificates. With none, the system's are
    /// trusted.
    pub ca: Option<PathBuf>,
    /// What a client must show.
    pub client_auth: ClientAuth,
    /// TLS 1.2 is refused.
    pub only_tls13: bool,
}

/// What a server wants of a client's certificate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ClientAuth {
    /// It takes every client. Go's `request` is this too, since nothing reads the certificate.
    #[default]
    None,
    /// It wants a certificate, from any issuer.
    Any,
    /// It takes a client with no certificate, and verifies the others.
    VerifyIfGiven,
    /// It wants a certificate, and verifies it.
    Verify,
}

const OPTIONS: &Options<ClientAuth> = &[("client_auth", |client_auth, line| {
    let modes = [
        ("nocert", ClientAuth::None),
        ("request", ClientAuth::None),
        ("require", ClientAuth::Any),
        ("verify_if_given", ClientAuth::VerifyIfGiven),
        ("require_and_verify", ClientAuth::Verify),
    ];
    *client_auth = line.choice(&modes).unwrap_or_default();
})];

pub(super) fn read(block: &mut Block, line: &mut Line<'_, '_>) {
    let mut tls = ServerTls {
        pair: KeyPair { cert: PathBuf::new(), key: PathBuf::new() },
        ca: None,
        client_auth: ClientAuth::None,
        only_tls13: false,
    };
    if line.has_more() {
        tls.pair = KeyPair { cert: line.path(), key: line.path() };
        tls.ca = line.has_more().then(|| line.path());
        line.options(&mut tls.client_auth, OPTIONS);
    } else {
        line.abandon("write `tls CERT KEY`; for ACME, mount a certificate from cert-manager");
    }
    block.tls = Some(tls);
}
