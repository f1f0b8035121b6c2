//! Lets `webpki` verify the peers' certificates that Go takes and it refuses by their form: those of
//! version 1, as `openssl x509 -req` makes them, those marked as a CA, as `openssl req -x509` makes
//! them, and those for any usage.
//!
//! `webpki` gets a copy without those marks. The issuer's signature is checked on the original.

use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm,
};

use crate::der::{contents, elements, sequence, tagged};
use crate::verification::ALGORITHMS;

// From RFC 5280, sections 4.1 and 4.2.1, in DER.
const VERSION_3: &[u8] = b"\xa0\x03\x02\x01\x02";
const EXTENSIONS_TAG: u8 = 0xa3;
const BASIC_CONSTRAINTS: &[u8] = b"\x06\x03\x55\x1d\x13";
const EXTENDED_KEY_USAGE: &[u8] = b"\x06\x03\x55\x1d\x25";
const ANY_USAGE: &[u8] = b"\x06\x04\x55\x1d\x25\x00";

pub struct Leaf<'a> {
    pub presented: &'a [u8],
    /// The copy without the marks. Only [`Self::with_algorithms`] can verify its issuer.
    pub plain: CertificateDer<'static>,
    /// The part that the issuer signed, in the copy and in the original.
    signed: Option<[Vec<u8>; 2]>,
}

impl<'a> Leaf<'a> {
    /// A certificate that does not parse is left for `webpki` to refuse.
    pub fn new(presented: &'a [u8]) -> Self {
        let copied = || {
            let mut parts = elements(presented)?;
            let plain = without_marks(fields(presented)?)?;
            let original = std::mem::replace(parts.first_mut()?, plain.clone());
            Some((sequence(&parts), [plain, original]))
        };
        let (plain, signed) = copied().unzip();
        Self { presented, plain: plain.unwrap_or_else(|| presented.to_vec()).into(), signed }
    }

    pub fn with_algorithms<T>(
        &self,
        verify: impl FnOnce(&[&dyn SignatureVerificationAlgorithm]) -> T,
    ) -> T {
        let signed = self.signed.as_ref();
        let all = Vec::from_iter(ALGORITHMS.all.iter().map(|&inner| OnOriginal { inner, signed }));
        verify(&Vec::from_iter(all.iter().map(|one| one as _)))
    }
}

/// The certificate's SubjectPublicKeyInfo.
pub fn public_key(certificate: &[u8]) -> Option<Vec<u8>> {
    fields(certificate)?.into_iter().nth(6)
}

/// The fields that the issuer signed, with a version in front if there was none.
fn fields(certificate: &[u8]) -> Option<Vec<Vec<u8>>> {
    let mut fields = elements(elements(certificate)?.first()?)?;
    if fields.len() == 6 && fields[0].first() != VERSION_3.first() {
        fields.insert(0, VERSION_3.into());
    }
    Some(fields)
}

fn without_marks(mut fields: Vec<Vec<u8>>) -> Option<Vec<u8>> {
    if let Some(last) = fields.pop_if(|last| last.first() == Some(&EXTENSIONS_TAG)) {
        let mut extensions = elements(&contents(&last)?)?;
        extensions.retain(|extension| is_mark(extension) != Some(true));
        fields.extend((!extensions.is_empty()).then(|| tagged(3, &sequence(&extensions))));
    }
    Some(sequence(&fields))
}

fn is_mark(extension: &[u8]) -> Option<bool> {
    let [id, .., value] = &elements(extension)?[..] else { return None };
    let is_any = |usage: &Vec<u8>| usage == ANY_USAGE;
    Some(
        id == BASIC_CONSTRAINTS
            || id == EXTENDED_KEY_USAGE && elements(&contents(value)?)?.iter().any(is_any),
    )
}

#[derive(Debug)]
struct OnOriginal<'a> {
    inner: &'static dyn SignatureVerificationAlgorithm,
    signed: Option<&'a [Vec<u8>; 2]>,
}

impl SignatureVerificationAlgorithm for OnOriginal<'_> {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let original = self.signed.filter(|[plain, _]| plain == message);
        self.inner.verify_signature(key, original.map_or(message, |[_, it]| it), signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.signature_alg_id()
    }
}
