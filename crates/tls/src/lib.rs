//! Which servers' certificates are trusted: those that `rustls` trusts, and as in Go, one that is
//! itself among the configured roots. Small clusters and private resolvers often serve a
//! self-signed certificate that is marked as a CA, as `openssl req -x509` makes it.
#![warn(missing_docs)]

mod any_issuer;
mod server;

use std::error::Error;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use webpki::{EndEntityCert, KeyUsage};
use yasna::{ASN1Result, Tag, parse_der};

pub use server::{Clients, server_config};

// Object identifiers of RFC 5280, section 4.2.1.12, in DER.
const EXTENDED_KEY_USAGE: &[u8] = b"\x06\x03\x55\x1d\x25";
const ANY_USAGE: &[u8] = b"\x06\x04\x55\x1d\x25\x00";
const SERVER_USAGE: &[u8] = b"\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01";

/// Returns the cryptography that all of Portolan's TLS uses.
pub fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring is the one provider here, shared with the API client")]
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Makes the configuration of a client with no certificate. If it `verifies` the server's, it
/// trusts the system's authorities.
pub fn client_config(verifies: bool) -> Result<ClientConfig, Box<dyn Error + Send + Sync>> {
    let provider = provider();
    let verifier: Arc<dyn ServerCertVerifier> = if verifies {
        Arc::new(Trust::new(
            &usable(rustls_native_certs::load_native_certs().certs),
            provider.clone(),
        )?)
    } else {
        Arc::new(any_issuer::AnyIssuer(provider.signature_verification_algorithms))
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

/// Keeps those of `roots` that [`Trust::new`] takes. A system's bundle may hold a few others.
pub fn usable(roots: Vec<CertificateDer<'_>>) -> Vec<Vec<u8>> {
    let usable = roots.into_iter().filter(|root| RootCertStore::empty().add(root.clone()).is_ok());
    usable.map(|root| root.to_vec()).collect()
}

/// Verifies a server's certificate against a set of roots.
#[derive(Debug)]
pub struct Trust {
    roots: Vec<Vec<u8>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl Trust {
    /// Takes the roots in DER, and fails if there is none or one does not parse.
    pub fn new(
        roots: &[Vec<u8>],
        provider: Arc<CryptoProvider>,
    ) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let mut store = RootCertStore::empty();
        roots.iter().try_for_each(|root| store.add(root.as_slice().into()))?;
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider).build()?;
        Ok(Self { roots: roots.to_vec(), chains })
    }
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.roots.iter().any(|root| root[..] == presented[..]) && may_serve(presented, now) {
            verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
            return Ok(ServerCertVerified::assertion());
        }
        self.chains.verify_server_cert(presented, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls12_signature(message, presented, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.chains.verify_tls13_signature(message, presented, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}

/// Whether a certificate is in date and meant for a server, whoever issued it.
fn may_serve(certificate: &CertificateDer<'_>, now: UnixTime) -> bool {
    let Ok(parsed) = EndEntityCert::try_from(certificate) else { return false };
    // `webpki` checks the dates, that it is no CA, its usage and its issuer, and stops at the
    // first fault. The tests below hold it to that order.
    match parsed.verify_for_usage(&[], &[], &[], now, KeyUsage::server_auth(), None, None) {
        Err(webpki::Error::CaUsedAsEndEntity) => is_for_servers(certificate).unwrap_or(false),
        Err(webpki::Error::UnknownIssuer) => true,
        _ => false,
    }
}

fn is_for_servers(certificate: &[u8]) -> ASN1Result<bool> {
    let parts = |der: &[u8]| parse_der(der, |list| list.collect_sequence_of(|at| at.read_der()));
    let signed = parts(certificate)?.into_iter().next().unwrap_or_default();
    let tagged = parts(&signed)?.pop().unwrap_or_default();
    let extensions = parse_der(&tagged, |at| at.read_tagged(Tag::context(3), |at| at.read_der()))?;
    for extension in parts(&extensions)? {
        if let [id, .., value] = &parts(&extension)?[..]
            && id == EXTENDED_KEY_USAGE
        {
            let usages = parts(&parse_der(value, |at| at.read_bytes())?)?;
            return Ok(usages.iter().any(|usage| usage == SERVER_USAGE || usage == ANY_USAGE));
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use rcgen::ExtendedKeyUsagePurpose::{Any, ClientAuth, ServerAuth};
    use rcgen::{BasicConstraints, CertificateParams, IsCa, Issuer, KeyPair, date_time_ymd};

    use super::*;

    fn accepts(root: &[u8], presented: &[u8], name: &str) -> bool {
        #[expect(deprecated, reason = "no key is exchanged here")]
        let provider = rustls::crypto::ring::default_provider();
        let trust = Trust::new(&[root.to_vec()], provider.into()).unwrap();
        let name = name.try_into().unwrap();
        trust.verify_server_cert(&presented.into(), &[], &name, &[], UnixTime::now()).is_ok()
    }

    fn params(is_ca: bool) -> CertificateParams {
        let mut params = CertificateParams::new(["api.test".into(), "10.96.0.1".into()]).unwrap();
        if is_ca {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        }
        params
    }

    #[test]
    fn a_root_may_serve_only_its_own_names_dates_and_usages() {
        type Edit = fn(&mut CertificateParams);
        let cases: [(Edit, &str, bool); 9] = [
            (|_| {}, "api.test", true),
            (|_| {}, "10.96.0.1", true),
            (|_| {}, "other.test", false),
            (|_| {}, "10.96.0.2", false),
            (|it| it.not_after = date_time_ymd(2001, 1, 1), "api.test", false),
            (|it| it.not_before = date_time_ymd(3001, 1, 1), "api.test", false),
            (|it| it.extended_key_usages = vec![ClientAuth], "api.test", false),
            (|it| it.extended_key_usages = vec![ClientAuth, ServerAuth], "api.test", true),
            (|it| it.extended_key_usages = vec![Any, ServerAuth], "api.test", true),
        ];
        let key = KeyPair::generate().unwrap();
        let stranger = Issuer::new(params(true), KeyPair::generate().unwrap());
        for (row, (edit, name, expected)) in cases.into_iter().enumerate() {
            for is_ca in [true, false] {
                let mut params = params(is_ca);
                edit(&mut params);
                for root in [params.self_signed(&key), params.signed_by(&key, &stranger)] {
                    let root = root.unwrap();
                    assert_eq!(accepts(root.der(), root.der(), name), expected, "{row} {is_ca}");
                }
            }
        }
    }

    #[test]
    fn a_likeness_of_a_root_is_refused() {
        let key = KeyPair::generate().unwrap();
        let root = params(true).self_signed(&key).unwrap();
        let mut renumbered = params(true);
        renumbered.serial_number = Some(7.into());
        let rekeyed = params(true).self_signed(&KeyPair::generate().unwrap());
        for other in [renumbered.self_signed(&key), rekeyed] {
            assert!(!accepts(root.der(), other.unwrap().der(), "api.test"));
        }
    }
}
