//! Turns one client's many errors into a count, so that it cannot flood the log unnamed.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::Duration;

pub const PERIOD: Duration = Duration::from_secs(10);

/// Errors of one client that are logged one by one in each period: those of a lookup or two.
const SHOWN: u64 = 10;

/// Clients that are told apart in one period.
const MAX_CLIENTS: usize = 64;

/// The errors of the current period.
#[derive(Default)]
pub struct Repeats {
    clients: HashMap<IpAddr, Counted>,
    /// The errors of clients past the limit.
    others: Counted,
}

#[derive(Default)]
struct Counted {
    errors: u64,
    /// The first error that was not shown.
    example: Option<String>,
}

impl Repeats {
    pub fn is_empty(&self) -> bool {
        self.clients.is_empty()
    }

    /// Counts an error, and says whether it is to be logged.
    pub fn shows(&mut self, client: IpAddr, text: impl FnOnce() -> String) -> bool {
        let has_room = self.clients.len() < MAX_CLIENTS || self.clients.contains_key(&client);
        let counted =
            if has_room { self.clients.entry(client).or_default() } else { &mut self.others };
        counted.errors += 1;
        let is_shown = counted.errors <= SHOWN;
        if !is_shown {
            counted.example.get_or_insert_with(text);
        }
        is_shown
    }

    /// A line for each client whose errors were not all shown.
    pub fn summaries(self) -> impl Iterator<Item = String> {
        let clients =
            self.clients.into_iter().map(|(ip, counted)| (format!("client {ip}"), counted));
        clients.chain([("other clients".into(), self.others)]).filter_map(|(who, counted)| {
            let example = counted.example?;
            let (count, seconds) = (counted.errors - SHOWN, PERIOD.as_secs());
            Some(format!("{count} more errors for {who} in last {seconds}s, such as: {example}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv6Addr;

    use super::*;

    #[test]
    fn a_flood_is_counted_by_client_in_bounded_memory() {
        let mut repeats = Repeats::default();
        let mut shows =
            |client: u128| repeats.shows(Ipv6Addr::from_bits(client).into(), || "it".into());
        assert_eq!((0..1000).filter(|_| shows(1)).count(), 10);
        assert_eq!((2..10_000).filter(|&client| shows(client)).count(), 63 + 10);
        assert_eq!(
            Vec::from_iter(repeats.summaries()),
            [
                "990 more errors for client ::1 in last 10s, such as: it",
                "9925 more errors for other clients in last 10s, such as: it"
            ]
        );
    }
}
