//! What makes two queries the same, for the cache and for lookups in flight.

use std::sync::Arc;

use portolan_wire::{Class, Name, Options, Query, Question, Type};

/// Type, class, DO, CD and RD. The options follow.
const TAIL: usize = 5;

/// All of a query that its answer depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    pub question: Question<'a>,
    /// The DO bit.
    pub dnssec_ok: bool,
    /// The CD bit.
    pub checking_disabled: bool,
    /// The RD bit, which is set whatever the client's was, unless the Corefile clears it.
    pub recursion_desired: bool,
    /// The options for the upstream, such as the client's subnet, of at most [`Options::MAX_LEN`].
    pub options: Options<'a>,
}

impl<'a> From<&Query<'a>> for Request<'a> {
    #[inline]
    fn from(query: &Query<'a>) -> Self {
        Self {
            question: query.question,
            dnssec_ok: query.dnssec_ok(),
            checking_disabled: query.checking_disabled,
            recursion_desired: true,
            options: Options::default(),
        }
    }
}

impl<'a> Request<'a> {
    /// Class IN, with neither DO nor CD.
    pub fn new(name: Name<'a>, qtype: Type) -> Self {
        Self::from(&Query::new(0, name, qtype))
    }

    /// Lends the bytes of this request's key, without allocating.
    #[inline]
    pub(crate) fn with_key<T>(&self, user: impl FnOnce(&[u8]) -> T) -> T {
        let (mut short, mut long);
        let key: &mut [u8] = if self.options.is_empty() {
            short = [0; 255 + TAIL];
            &mut short
        } else {
            long = [0; 255 + TAIL + Options::MAX_LEN];
            long[self.question.name.as_bytes().len() + TAIL..][..self.options.0.len()]
                .copy_from_slice(self.options.0);
            &mut long
        };
        let Question { name, qtype, class } = self.question;
        let name = name.as_bytes();
        for (to, from) in key.iter_mut().zip(name) {
            *to = from.to_ascii_lowercase();
        }
        let ([t0, t1], [c0, c1]) = (qtype.0.to_be_bytes(), class.0.to_be_bytes());
        let flags = u8::from(self.dnssec_ok)
            | u8::from(self.checking_disabled) << 1
            | u8::from(self.recursion_desired) << 2;
        key[name.len()..][..TAIL].copy_from_slice(&[t0, t1, c0, c1, flags]);
        user(&key[..name.len() + TAIL + self.options.0.len()])
    }
}

/// An owned request, with its name in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(Arc<[u8]>);

impl Key {
    pub fn new(request: Request<'_>) -> Self {
        request.with_key(Self::from_bytes)
    }

    /// `bytes` must be those of a key.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn request(&self) -> Request<'_> {
        let Some((name, &[t0, t1, c0, c1, flags, ref options @ ..])) = Name::split_from(&self.0)
        else {
            unreachable!("a key is made only from a request");
        };
        let (qtype, class) = (u16::from_be_bytes([t0, t1]), u16::from_be_bytes([c0, c1]));
        Request {
            question: Question { name, qtype: Type(qtype), class: Class(class) },
            dnssec_ok: flags & 1 != 0,
            checking_disabled: flags & 2 != 0,
            recursion_desired: flags & 4 != 0,
            options: Options(options),
        }
    }

    pub fn name(&self) -> Name<'_> {
        self.request().question.name
    }
}
