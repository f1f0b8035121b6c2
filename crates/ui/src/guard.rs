//! Keeps other users and other sites out, with no secret in any link.

use std::net::SocketAddr;

use http::header::{HOST, ORIGIN};
use http::{HeaderMap, Method, StatusCode};
use portolan_admin::loopback;

/// Every response has these. Nothing loads from elsewhere, no text becomes markup, and no other
/// page may frame, embed or keep a handle on this one.
pub const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub type Refusal = (StatusCode, &'static str);

/// Whether this program's own user, or root, connected from `peer`. It blocks.
pub fn is_own_user(peer: SocketAddr, local: SocketAddr) -> bool {
    let own = rustix::process::geteuid().as_raw();
    matches!(loopback::user(peer, local), Ok(Some(user)) if user == own || user == 0)
}

pub const OTHER_USER: Refusal = (
    StatusCode::FORBIDDEN,
    "This page is only for the user who started it. Run `portolan ui --port 0` for your own.",
);

/// What led to a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Initiator {
    /// The reader, or the page itself.
    Own,
    OtherSite,
}

/// Another site may link to the page, as a chat does, and may do nothing else with it.
pub fn check(method: &Method, headers: &HeaderMap) -> Result<Initiator, Refusal> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(host) = text(HOST.as_str()).filter(|host| loopback::is_host(host)) else {
        return Err((StatusCode::FORBIDDEN, "Ask for localhost or 127.0.0.1."));
    };
    if method != Method::GET {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "This page only shows things."));
    }
    let is_own_origin =
        text(ORIGIN.as_str()).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    // Another port of this machine is `same-site`, and may be another user's.
    let is_own_site = matches!(text("sec-fetch-site"), None | Some("same-origin" | "none"));
    let is_link = text("sec-fetch-dest") == Some("document");
    match (is_own_origin, is_own_site, is_link) {
        (true, true, _) => Ok(Initiator::Own),
        (true, false, true) => Ok(Initiator::OtherSite),
        _ => Err((StatusCode::FORBIDDEN, "Other sites may only link to this page.")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(lines: &'static str) -> bool {
        let pairs = lines.split(", ").filter_map(|line| line.split_once(": "));
        let headers = pairs.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        check(&Method::GET, &headers.collect()).is_ok()
    }

    #[test]
    fn only_the_page_itself_and_links_to_it_are_admitted() {
        for admitted in [
            "host: 127.0.0.1:9554",
            "host: localhost:8000, sec-fetch-site: none, sec-fetch-dest: document",
            "host: [::1]:9554, sec-fetch-site: same-origin, origin: http://[::1]:9554",
            "host: 127.0.0.1:9554, sec-fetch-site: cross-site, sec-fetch-dest: document",
        ] {
            assert!(admits(admitted), "{admitted}");
        }
        for refused in [
            "accept: */*",
            "host: rebound.example:9554, sec-fetch-site: same-origin",
            "host: 127.0.0.1.rebound.example",
            "host: 127.0.0.1:9554, origin: http://127.0.0.1:3000",
            "host: 127.0.0.1:9554, origin: null",
            "host: 127.0.0.1:9554, sec-fetch-site: cross-site, sec-fetch-dest: iframe",
            "host: 127.0.0.1:9554, sec-fetch-site: same-site, sec-fetch-dest: script",
        ] {
            assert!(!admits(refused), "{refused}");
        }
    }
}
