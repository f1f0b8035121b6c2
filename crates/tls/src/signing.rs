//! Loads private keys. `ring` lacks P-521, and takes only the most usual shapes of RSA key.

use std::sync::Arc;

use p521::ecdsa::signature::Signer as _;
use p521::elliptic_curve::sec1::ToSec1Point;
use rsa::sha2::Sha256;
use rustls::crypto::KeyProvider;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, SubjectPublicKeyInfoDer, alg_id};
use rustls::sign::{Signer, SigningKey, public_key_to_spki};
use rustls::{Error, SignatureAlgorithm, SignatureScheme as Scheme};

use crate::der::{contents, elements, sequence, tagged};
use crate::verification::integer;

pub const UNKNOWN_KEY: &str =
    "the key must be RSA of 1,024 to 8,192 bits, ECDSA on P-256, P-384 or P-521, or Ed25519";

const SEQUENCE_TAG: u8 = 0x30;

/// The length of a P-521 secret. Old tools leave out its leading zeros.
const P521_SECRET: std::ops::RangeInclusive<usize> = 60..=66;

#[derive(Debug)]
pub struct Keys;

impl KeyProvider for Keys {
    fn load_private_key(&self, key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, Error> {
        load(key.secret_der(), None).ok_or_else(|| Error::General(UNKNOWN_KEY.into()))
    }
}

/// Takes PKCS #1, PKCS #8 and SEC 1, whatever the PEM label said. `public` is the certificate's
/// SubjectPublicKeyInfo.
pub fn load(key: &[u8], public: Option<&[u8]>) -> Option<Arc<dyn SigningKey>> {
    if let Some(loaded) = by_ring(key) {
        return Some(loaded);
    }
    let mut fields = elements(key)?;
    if fields.get(1)?.first() == Some(&SEQUENCE_TAG) {
        fields = elements(&contents(fields.get(2)?)?)?;
    }
    if fields.len() >= 9 {
        return Some(Arc::new(rsa_key(&fields)?));
    }
    let [version, secret, ..] = &fields[..] else { return None };
    let bytes = contents(secret)?;
    if P521_SECRET.contains(&bytes.len()) {
        return Some(Arc::new(p521_key(&bytes)?));
    }
    // `ring` wants the public half too, which Java leaves out. It checks that the halves match.
    by_ring(&sequence(&[version, secret, &tagged(1, elements(public?)?.get(1)?)]))
}

fn by_ring(key: &[u8]) -> Option<Arc<dyn SigningKey>> {
    let forms = [
        PrivateKeyDer::Pkcs8(key.into()),
        PrivateKeyDer::Pkcs1(key.into()),
        PrivateKeyDer::Sec1(key.into()),
    ];
    forms.iter().find_map(|form| any_supported_type(form).ok())
}

fn p521_key(secret: &[u8]) -> Option<Key> {
    let secret = p521::SecretKey::from_slice(secret).ok()?;
    let point = secret.public_key().to_sec1_point(false);
    let key = p521::ecdsa::SigningKey::from(secret);
    let sign = move |_, message: &[u8]| {
        let signature: p521::ecdsa::Signature = key.try_sign(message).ok()?;
        Some(signature.to_der().as_bytes().to_vec())
    };
    Some(Key {
        algorithm: SignatureAlgorithm::ECDSA,
        schemes: &[Scheme::ECDSA_NISTP521_SHA512],
        public: public_key_to_spki(&alg_id::ECDSA_P521, point),
        sign: Arc::new(sign),
    })
}

/// `fields` are those of RFC 8017, appendix A.1.2.
fn rsa_key(fields: &[Vec<u8>]) -> Option<Key> {
    let [modulus, exponent, secret, p, q] = [1, 2, 3, 4, 5].map(|at| integer(&fields[at]));
    let mut primes = vec![p?, q?];
    for other in fields.get(9).map_or(Some(Vec::new()), |others| elements(others))? {
        primes.push(integer(elements(&other)?.first()?)?);
    }
    let key = rsa::PrivateKey::from_components(modulus?, exponent?, secret?, primes).ok()?;
    let sign = move |scheme, message: &[u8]| match scheme {
        Scheme::RSA_PSS_SHA256 => {
            key.pss_sign_with_rng::<Sha256, _>(&mut rand::rng(), message).ok()
        }
        _ => key.pkcs1v15_sign_with_rng::<Sha256, _>(&mut rand::rng(), message).ok(),
    };
    Some(Key {
        algorithm: SignatureAlgorithm::RSA,
        schemes: &[Scheme::RSA_PSS_SHA256, Scheme::RSA_PKCS1_SHA256],
        public: public_key_to_spki(&alg_id::RSA_ENCRYPTION, sequence(&fields[1..3])),
        sign: Arc::new(sign),
    })
}

type Sign = dyn Fn(Scheme, &[u8]) -> Option<Vec<u8>> + Send + Sync;

#[derive(Clone)]
struct Key {
    algorithm: SignatureAlgorithm,
    /// The schemes in order of preference. As a [`Signer`], the key has only the one that was chosen.
    schemes: &'static [Scheme],
    public: SubjectPublicKeyInfoDer<'static>,
    sign: Arc<Sign>,
}

impl std::fmt::Debug for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schemes.fmt(f)
    }
}

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[Scheme]) -> Option<Box<dyn Signer>> {
        let scheme = self.schemes.iter().find(|scheme| offered.contains(scheme))?;
        Some(Box::new(Self { schemes: std::slice::from_ref(scheme), ..self.clone() }))
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(self.public.clone())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.algorithm
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        (self.sign)(self.scheme(), message).ok_or_else(|| Error::General("cannot sign".into()))
    }

    fn scheme(&self) -> Scheme {
        self.schemes[0]
    }
}
