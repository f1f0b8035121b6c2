//! The signatures of one request and its replies. Each covers the one before it.

use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use portolan_corefile::config::{TsigAlgorithm, TsigKey};
use portolan_wire::{NameBuf, Tsig};
use ring::hmac;

/// The clocks of two servers may differ by this many seconds.
const FUDGE: u16 = 300;

/// This many messages of a transfer in a row may have no signature (RFC 8945, 5.3.1).
const MAX_UNSIGNED: usize = 99;

/// The values of a TSIG record's error field.
pub(super) mod error {
    pub const BAD_SIGNATURE: u16 = 16;
    pub const BAD_KEY: u16 = 17;
    pub const BAD_TIME: u16 = 18;

    pub fn text(error: u16) -> &'static str {
        match error {
            BAD_KEY => "BADKEY: the key's name or algorithm is not known",
            BAD_TIME => "BADTIME: the two clocks are too far apart",
            _ => "BADSIG: the secrets differ, or the message was changed",
        }
    }
}

/// Signs or verifies each message of one exchange, in the order in which they are sent.
#[derive(Clone)]
pub struct Session {
    name: NameBuf,
    algorithm: NameBuf,
    key: hmac::Key,
    /// The messages that were signed so far.
    signed: usize,
    /// What the next signature covers ahead of its own message: the last one, and any unsigned
    /// messages since.
    prefix: Vec<u8>,
    unsigned: usize,
}

pub(super) fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl Session {
    /// Begins an exchange, whose first message is the request.
    pub fn new(key: &TsigKey) -> Self {
        let hash = match key.algorithm {
            TsigAlgorithm::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
            TsigAlgorithm::Sha256 => hmac::HMAC_SHA256,
            TsigAlgorithm::Sha384 => hmac::HMAC_SHA384,
            TsigAlgorithm::Sha512 => hmac::HMAC_SHA512,
        };
        Self {
            name: key.name.clone(),
            algorithm: key.algorithm.name().parse().expect("an algorithm's name is one label"),
            key: hmac::Key::new(hash, &key.secret),
            signed: 0,
            prefix: Vec::new(),
            unsigned: 0,
        }
    }

    /// Signs the message that begins at `start` and ends `out`.
    pub fn sign(&mut self, out: &mut Vec<u8>, start: usize) {
        let tsig = Tsig {
            key: self.name.clone(),
            algorithm: self.algorithm.clone(),
            time: unix_time(),
            fudge: FUDGE,
            mac: &[],
            original_id: u16::from_be_bytes([out[start], out[start + 1]]),
            error: 0,
            other: &[],
        };
        self.sign_as(tsig, out, start);
    }

    pub(super) fn sign_as(&mut self, tsig: Tsig<'_>, out: &mut Vec<u8>, start: usize) {
        let covered = self.covered(&out[start..], &tsig);
        let mac = hmac::sign(&self.key, &covered);
        self.advance(mac.as_ref());
        Tsig { mac: mac.as_ref(), ..tsig }.append(out, start);
    }

    /// Takes a reply. It may be unsigned in the middle of a transfer, so see [`Self::finish`] too.
    pub fn verify(&mut self, message: &[u8]) -> Result<()> {
        let Some((unsigned, tsig)) = Tsig::split(message) else {
            let may_wait = self.signed > 1 && self.unsigned < MAX_UNSIGNED;
            ensure!(may_wait, "its reply is not signed; does it have the key {}?", self.name);
            self.prefix.extend(message);
            self.unsigned += 1;
            return Ok(());
        };
        if tsig.error != 0 {
            bail!("it rejects the key {} with {}", self.name, error::text(tsig.error));
        }
        if let Err(fault) = self.check(&unsigned, &tsig) {
            bail!("its reply fails the key {} with {}", self.name, error::text(fault));
        }
        Ok(())
    }

    /// Fails unless a signature has covered every message.
    pub fn finish(&self) -> Result<()> {
        ensure!(self.unsigned == 0, "its last message is not signed");
        Ok(())
    }

    /// The error is one of [`error`]. The time is looked at only if the signature is good.
    pub(super) fn check(&mut self, unsigned: &[u8], tsig: &Tsig<'_>) -> Result<(), u16> {
        if (&tsig.key, &tsig.algorithm) != (&self.name, &self.algorithm) {
            return Err(error::BAD_KEY);
        }
        let covered = self.covered(unsigned, tsig);
        hmac::verify(&self.key, &covered, tsig.mac).map_err(|_| error::BAD_SIGNATURE)?;
        self.advance(tsig.mac);
        if unix_time().abs_diff(tsig.time) > tsig.fudge.into() {
            Err(error::BAD_TIME)
        } else {
            Ok(())
        }
    }

    fn covered(&self, message: &[u8], tsig: &Tsig<'_>) -> Vec<u8> {
        let fields = if self.signed < 2 { tsig.variables() } else { tsig.timers().into() };
        [&self.prefix, message, &fields].concat()
    }

    fn advance(&mut self, mac: &[u8]) {
        self.prefix = [&(mac.len() as u16).to_be_bytes(), mac].concat();
        (self.signed, self.unsigned) = (self.signed + 1, 0);
    }
}
