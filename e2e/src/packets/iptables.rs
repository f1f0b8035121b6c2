//! Writes NodeLocal DNSCache's rules, and an operator's, with the real iptables.

use std::net::IpAddr;
use std::process::Command;

use anyhow::Result;
use testbed::process::output;
use testbed::tools;

/// One of the programs, such as `ip6tables-legacy`.
pub struct Iptables(pub String);

impl Iptables {
    pub fn run(&self, words: &str, comment: Option<&str>) -> Result<String> {
        let mut command = Command::new(&self.0);
        command.env("PATH", tools::search_path()).arg("-w").args(words.split_whitespace());
        output(command.args(comment.iter().flat_map(|text| ["-m", "comment", "--comment", text])))
    }

    pub fn rules(&self) -> Result<String> {
        Ok(self.run("-S", None)? + &self.run("-t raw -S", None)?)
    }

    pub fn clear(&self) -> Result<()> {
        ["-F", "-X", "-t raw -F", "-t raw -X"]
            .iter()
            .try_for_each(|words| self.run(words, None).map(drop))
    }

    pub fn each_notrack(&self, verb: &str, address: IpAddr) -> Result<()> {
        let places = [("PREROUTING", 'd'), ("OUTPUT", 's'), ("OUTPUT", 'd')];
        self.each(&format!("-t raw {verb}"), &places, address, "NOTRACK", "skip conntrack")
    }

    pub fn each_accept(&self, verb: &str, address: IpAddr) -> Result<()> {
        self.each(verb, &[("INPUT", 'd'), ("OUTPUT", 's')], address, "ACCEPT", "allow DNS traffic")
    }

    fn each(
        &self,
        verb: &str,
        places: &[(&str, char)],
        address: IpAddr,
        target: &str,
        purpose: &str,
    ) -> Result<()> {
        for (chain, end) in places {
            for protocol in ["tcp", "udp"] {
                let rule = format!(
                    "{verb} {chain} -p {protocol} -{end} {address} --{end}port 53 -j {target}"
                );
                self.run(&rule, Some(&format!("NodeLocal DNS Cache: {purpose}")))?;
            }
        }
        Ok(())
    }
}

/// An operator's rules, each of which differs in one way from NodeLocal's for `address`.
pub fn add_lookalikes(iptables: &Iptables, address: IpAddr) -> Result<()> {
    let (other, network) = match address {
        IpAddr::V4(_) => ("10.96.0.11", "10.96.0.10/31"),
        IpAddr::V6(_) => ("fd00:96::b", "fd00:96::a/127"),
    };
    let query = format!("-p udp -d {address} --dport 53");
    let mut tests = vec![
        format!("-p udp ! -d {address} --dport 53"),
        format!("-p udp -d {address} ! --dport 53"),
        format!("-p udp -d {address} --dport 9153"),
        format!("-p udp -d {address} --dport 54:55"),
        format!("-p udp -d {address} --sport 53"),
        format!("-p udp -d {other} --dport 53"),
        format!("-p udp -d {network} --dport 53"),
        format!("-p sctp -d {address} --dport 53"),
        format!("-p tcp -d {address} --dport 53 --tcp-flags URG URG"),
        format!("{query} -s {other}"),
        format!("{query} -i unused"),
        format!("{query} -m mark --mark 7"),
        format!("{query} -m comment --comment ours"),
    ];
    if address.is_ipv4() {
        // The address's bytes, across the end of one field and the start of the next.
        tests.push("-s 192.0.10.96 -d 0.10.0.0/16".into());
    }
    // They follow a rule that ends the chain, so that they touch no packet.
    iptables.run("-t raw -A PREROUTING -j ACCEPT", None)?;
    for test in tests {
        iptables.run(&format!("-t raw -A PREROUTING {test} -j NOTRACK"), None)?;
    }
    iptables.run(&format!("-t raw -A PREROUTING {query} -j CT --zone 7"), None)?;
    iptables.run(&format!("-A INPUT {query} -j ACCEPT"), None)?;
    let inverted = format!("-A INPUT -p udp ! -d {address} --dport 53 -j ACCEPT");
    iptables.run(&inverted, Some("NodeLocal DNS Cache: allow DNS traffic")).map(drop)
}
