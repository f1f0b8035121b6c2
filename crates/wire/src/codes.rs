//! Record types, classes and response codes, with their mnemonics.

use std::fmt;
use std::str::FromStr;

/// The text names no record type, class or response code.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a known DNS {0}")]
pub struct UnknownMnemonic(&'static str);

macro_rules! codes {
    ($name:ident, $what:literal, $prefix:literal, $($mnemonic:ident = $value:literal),* $(,)?) => {
        #[doc = concat!("A DNS ", $what, ". One with no mnemonic is written `", $prefix, "n`.")]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub u16);

        impl $name {
            $(
                #[doc = concat!("The ", $what, " ", stringify!($mnemonic), " has the number ", $value, ".")]
                pub const $mnemonic: Self = Self($value);
            )*

            /// Lists every mnemonic, with its code.
            pub const MNEMONICS: &[(&str, Self)] = &[$((stringify!($mnemonic), Self($value))),*];

            pub fn mnemonic(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some(stringify!($mnemonic)),)*
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self.mnemonic() {
                    Some(mnemonic) => f.pad(mnemonic),
                    None => write!(f, "{}{}", $prefix, self.0),
                }
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = UnknownMnemonic;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let known = Self::MNEMONICS.iter().find(|(m, _)| m.eq_ignore_ascii_case(text));
                let numbered = || {
                    let (prefix, number) = text.split_at_checked($prefix.len())?;
                    number.parse().ok().filter(|_| prefix.eq_ignore_ascii_case($prefix)).map(Self)
                };
                known.map(|&(_, code)| code).or_else(numbered).ok_or(UnknownMnemonic($what))
            }
        }
    };
}

codes! {
    Type, "record type", "TYPE",
    A = 1, NS = 2, MD = 3, MF = 4, CNAME = 5, SOA = 6, MB = 7, MG = 8, MR = 9, NULL = 10, PTR = 12,
    HINFO = 13, MINFO = 14, MX = 15, TXT = 16, RP = 17, AFSDB = 18, RT = 21, SIG = 24, KEY = 25,
    PX = 26, AAAA = 28, LOC = 29, NXT = 30, SRV = 33, NAPTR = 35, KX = 36, CERT = 37, DNAME = 39,
    OPT = 41, DS = 43, SSHFP = 44, RRSIG = 46, NSEC = 47, DNSKEY = 48, DHCID = 49, NSEC3 = 50,
    NSEC3PARAM = 51, TLSA = 52, SMIMEA = 53, CDS = 59, CDNSKEY = 60, OPENPGPKEY = 61, CSYNC = 62,
    ZONEMD = 63, SVCB = 64, HTTPS = 65, SPF = 99, TKEY = 249, TSIG = 250, IXFR = 251, AXFR = 252,
    ANY = 255, URI = 256, CAA = 257,
    // These are rare.
    X25 = 19, ISDN = 20, NSAPPTR = 23, GPOS = 27, EID = 31, NIMLOC = 32, APL = 42, IPSECKEY = 45,
    HIP = 55, NINFO = 56, RKEY = 57, TALINK = 58, UINFO = 100, UID = 101, GID = 102, NID = 104,
    L32 = 105, L64 = 106, LP = 107, EUI48 = 108, EUI64 = 109, AVC = 258, AMTRELAY = 260,
    RESINFO = 261, TA = 32768, DLV = 32769,
}

codes! { Class, "class", "CLASS", IN = 1, CS = 2, CH = 3, HS = 4, NONE = 254, ANY = 255 }

codes! {
    Rcode, "response code", "RCODE",
    NOERROR = 0, FORMERR = 1, SERVFAIL = 2, NXDOMAIN = 3, NOTIMP = 4, REFUSED = 5, YXDOMAIN = 6,
    YXRRSET = 7, NXRRSET = 8, NOTAUTH = 9, NOTZONE = 10, BADVERS = 16, BADKEY = 17, BADTIME = 18,
    BADMODE = 19, BADNAME = 20, BADALG = 21, BADTRUNC = 22, BADCOOKIE = 23,
}

impl Rcode {
    /// NOERROR or NXDOMAIN: only these two say anything about the name (RFC 8767, 4).
    #[inline]
    pub fn is_conclusive(self) -> bool {
        matches!(self, Self::NOERROR | Self::NXDOMAIN)
    }
}
