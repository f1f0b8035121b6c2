//! What a server makes of a signed request (RFC 8945, 5.2).

use portolan_corefile::config::{TsigAlgorithm, TsigKey};
use portolan_wire::Tsig;

use super::session::{Session, error, unix_time};

/// Holds what the reply needs of a request's signature, so the request need not be kept.
pub struct Signature {
    /// The request's record, without its signature. The error field has our verdict.
    record: Tsig<'static>,
    /// The key that made the signature, if one of ours did.
    signer: Option<(TsigKey, Session)>,
    reply_overhead: usize,
}

impl Signature {
    /// Verifies a request, and returns `None` if it is not signed.
    #[cold]
    pub fn check(message: &[u8], keys: &[TsigKey]) -> Option<Box<Self>> {
        let (unsigned, tsig) = Tsig::split(message)?;
        let algorithm = TsigAlgorithm::named(&tsig.algorithm.to_string());
        let (mut verdict, mut signer) = (error::BAD_KEY, None);
        // Two blocks may give one name to different secrets.
        for key in keys.iter().filter(|key| key.name == tsig.key) {
            let Some(algorithm) = algorithm else { break };
            let key = TsigKey { algorithm, ..key.clone() };
            let mut session = Session::new(&key);
            verdict = session.check(&unsigned, &tsig).err().unwrap_or(0);
            if matches!(verdict, 0 | error::BAD_TIME) {
                signer = Some((key, session));
                break;
            }
        }
        let Tsig { key, algorithm, time, fudge, original_id, mac, .. } = tsig;
        let names = key.as_name().as_bytes().len() + algorithm.as_name().as_bytes().len();
        let reply_overhead = FIXED_LEN + names + if signer.is_some() { mac.len() } else { 0 };
        let record =
            Tsig { key, algorithm, time, fudge, mac: &[], original_id, error: verdict, other: &[] };
        Some(Box::new(Self { record, signer, reply_overhead }))
    }

    /// Says why the signature is not valid, if it is not.
    pub fn fault(&self) -> Option<&'static str> {
        (self.record.error != 0).then(|| error::text(self.record.error))
    }

    /// Tells whether it is valid, and was made with this key.
    pub fn is_by(&self, key: &TsigKey) -> bool {
        let signer = self.signer.as_ref().filter(|_| self.fault().is_none());
        signer.is_some_and(|(ours, _)| (&ours.name, &ours.secret) == (&key.name, &key.secret))
    }

    /// Returns the most bytes that [`Self::sign`] adds.
    pub fn reply_overhead(&self) -> usize {
        self.reply_overhead
    }

    /// Returns what signs the messages of a transfer, if the signature is valid.
    pub fn session(&self) -> Option<Session> {
        self.signer.as_ref().filter(|_| self.fault().is_none()).map(|(_, session)| session.clone())
    }

    /// Adds a TSIG record to the reply that begins at `start` and ends `out`. It names any fault.
    #[cold]
    pub fn sign(&self, out: &mut Vec<u8>, start: usize) {
        let (record, now) = (self.record.clone(), unix_time());
        let original_id = u16::from_be_bytes([out[start], out[start + 1]]);
        match self.signer.as_ref().map(|(_, session)| session.clone()) {
            Some(mut session) if record.error == 0 => session.sign(out, start),
            // The client learns our time, under a signature that its own clock accepts.
            Some(mut session) => {
                let other = &now.to_be_bytes()[2..];
                session.sign_as(Tsig { other, original_id, ..record }, out, start);
            }
            None => Tsig { time: now, original_id, ..record }.append(out, start),
        }
    }
}

/// A TSIG record's length without its names and its signature, but with the server's time.
const FIXED_LEN: usize = 32;
