//! Questions that come from this process, and from no socket.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Instant;

use portolan_wire::{DNS_PORT, Edns, NameBuf, Query, Reply, Section, Type};

use crate::blocks::Blocks;
use crate::pipeline::{Batch, Observer, Pipeline, Waiting};
use crate::request::{Client, Transport};

/// Asks over UDP, with room for the largest answer. The first run gives a reply or else waits.
pub(crate) fn begin(
    pipeline: &Arc<Pipeline>,
    name: &NameBuf,
    qtype: Type,
    from: IpAddr,
) -> (Vec<u8>, Option<Waiting<()>>) {
    let (mut query, mut reply) = (Vec::new(), Vec::new());
    let edns = Some(Edns { udp_size: u16::MAX, version: 0, dnssec_ok: false });
    Query { edns, ..Query::new(0, name.as_name(), qtype) }.write(&mut query);
    let client = Client::new((from, 0).into(), Ipv4Addr::LOCALHOST.into(), Transport::Udp);
    let waiting = <()>::with_local_worker(|worker| {
        Batch::new(pipeline, worker, Instant::now()).handle(&query, &client, &mut reply)
    });
    (reply, waiting)
}

/// The addresses that a client on loopback would get, from the port that pods ask or else the first.
pub async fn own_addresses(blocks: &Blocks, name: &NameBuf) -> Vec<IpAddr> {
    let ports = blocks.iter().flat_map(|block| &block.config.keys).map(|key| key.port);
    let port = ports.min_by_key(|&port| port != DNS_PORT);
    let pipeline = &Pipeline::new(blocks, |_, key| Some(key.port) == port, |_| ());
    let ask = |qtype| async move {
        let reply = match begin(pipeline, name, qtype, Ipv4Addr::LOCALHOST.into()) {
            (_, Some(waiting)) => waiting.reply().await,
            (reply, None) => reply,
        };
        let answer = Reply::parse(&reply).ok()?.read_answer().ok()?;
        Some(Vec::from_iter(answer.section(Section::Answer).filter_map(|it| it.address())))
    };
    let (v4, v6) = tokio::join!(ask(Type::A), ask(Type::AAAA));
    v4.into_iter().chain(v6).flatten().collect()
}
