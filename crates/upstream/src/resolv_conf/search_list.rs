//! The search domains in a resolv.conf file.

use std::io;
use std::path::Path;

use portolan_host::read_text;
use portolan_wire::NameBuf;

use super::lines_of;
use crate::MAX_FILE;

/// Kubernetes allows a pod this many.
const MAX_DOMAINS: usize = 32;

/// Returns the node's search domains, which the kubelet appends to each pod's. A DNS server's pod
/// has the node's resolv.conf (`dnsPolicy: Default`).
pub fn of_node() -> Vec<NameBuf> {
    read(Path::new("/etc/resolv.conf")).unwrap_or_default()
}

/// Reads the search domains in a file. The last `search` or `domain` line counts (resolv.conf(5)).
pub fn read(path: &Path) -> io::Result<Vec<NameBuf>> {
    let text = read_text(path, MAX_FILE)?;
    let last = lines_of(&text, &["search", "domain"]).last();
    let domains = last.into_iter().flatten().filter(|domain| *domain != ".").take(MAX_DOMAINS);
    domains.map(|domain| domain.to_ascii_lowercase().parse().map_err(io::Error::other)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_may_hold_one_mebibyte() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let line = "search corp.test\n";
        let padded = |size: usize| {
            std::fs::write(&file, line.to_owned() + &"#".repeat(size - line.len())).unwrap();
            read(file.path())
        };
        assert_eq!(padded(1 << 20).unwrap(), ["corp.test".parse::<NameBuf>().unwrap()]);
        assert!(padded((1 << 20) + 1).unwrap_err().to_string().contains("limit of 1 MiB"));
    }
}
