//! `loadbalance weighted`.

use std::path::Path;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::Server;

fn serve(weights: &Path) -> anyhow::Result<Server> {
    Server::load(&format!(
        ". {{
            loadbalance weighted {} {{
                reload 10ms
            }}
            hosts /dev/null {{
                192.0.2.1 web.test other.test
                192.0.2.2 web.test other.test
                192.0.2.3 web.test other.test
            }}
        }}",
        weights.display()
    ))
}

/// How often each address leads, in 1,000 answers.
fn leads(server: &Server, name: &str) -> [usize; 3] {
    let mut counts = [0; 3];
    for _ in 0..1000 {
        let reply = server.ask(&format!("{name} A"));
        assert_eq!(reply.matches("192.0.2.").count(), 3);
        counts[usize::from(reply.split_once("192.0.2.").unwrap().1.as_bytes()[0] - b'1')] += 1;
    }
    counts
}

/// A count of 1,000 draws is this close to its mean but for a chance below 1e-11.
fn is_near(counts: [usize; 3], means: [usize; 3]) -> bool {
    counts.into_iter().zip(means).all(|(count, mean)| count.abs_diff(mean) < 120)
}

#[test]
fn the_first_address_is_drawn_by_weight_and_follows_the_file() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("weights");
    std::fs::write(
        &path,
        "\u{feff}# shop\r\n\r\nWeb.Test\r\n192.0.2.1\t6\r\n192.0.2.2 3 # old\r\n",
    )
    .unwrap();
    let server = serve(&path).unwrap();
    assert!(is_near(leads(&server, "WEB.test"), [600, 300, 100]));
    assert!(is_near(leads(&server, "other.test"), [333; 3]));

    std::fs::write(&path, "web.test.\n192.0.2.3 255\n").unwrap();
    let began = Instant::now();
    while !is_near(leads(&server, "web.test"), [4, 4, 992]) {
        assert!(began.elapsed() < Duration::from_secs(60));
    }
}

#[test]
fn a_bad_file_is_refused_with_its_line() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("weights");
    assert!(serve(&path).is_ok(), "a missing file only warns");
    for (text, cause) in [
        ("192.0.2.1 3", "line 1: a line with a name must come first"),
        ("a.test\n192.0.2.1", "line 2: the address needs a weight"),
        ("a.test\n192.0.2.1 0", "line 2: a weight is from 1 to 255"),
        ("a.test\n192.0.2.1 256", "line 2: a weight is from 1 to 255"),
        ("a.test\n192.0.2 1", "line 2: write `ADDRESS WEIGHT`"),
        ("a.test\n192.0.2.1,3", "line 2: this is not a name"),
        ("a.test 192.0.2.1 3", "line 1: write a name alone"),
    ] {
        std::fs::write(&path, text).unwrap();
        let error = format!("{:#}", serve(&path).err().unwrap());
        assert!(error.contains(cause) && error.contains("weights"), "{error}");
    }
}
