//! The example's real packets: its pods' lookups, and the upstream that answers for the outside.

use std::io::Result;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use portolan_wire::{Answer, NameBuf, Query, Rcode, Reply, Section, Type};
use rand::seq::IndexedRandom;
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::world::{self, Client, DOMAIN};

/// However large the example is, it makes no more lookups than this in a second.
const MOST_PER_SECOND: f64 = 25.0;

const PATIENCE: Duration = Duration::from_secs(5);
const TTL: u32 = 10;

/// Has the pods look up their names, each about as often as its habit says.
pub async fn look_up(clients: &[Client], server: SocketAddr) {
    let habits = clients.iter().flat_map(|client| client.habits.iter().map(move |it| (client, it)));
    let habits: Vec<_> = habits.collect();
    let per_minute: u64 = habits.iter().map(|(_, habit)| habit.per_minute).sum();
    let pause = Duration::from_secs_f64(1.0 / (per_minute as f64 / 60.0).min(MOST_PER_SECOND));
    while let Ok((client, habit)) = habits.choose_weighted(&mut rand::rng(), |it| it.1.per_minute)
        && let Some((_, address)) = client.pods.choose(&mut rand::rng())
    {
        let (name, namespace) = (&habit.name, &client.workload.namespace);
        let search =
            [format!(".{namespace}.svc.{DOMAIN}"), format!(".svc.{DOMAIN}"), format!(".{DOMAIN}")];
        let names = search.iter().map(|domain| format!("{name}{domain}")).chain([name.clone()]);
        let names = names.filter_map(|name| name.parse().ok()).collect();
        tokio::spawn(timeout(PATIENCE, resolve(*address, server, names)));
        sleep(pause).await;
    }
}

/// Asks for each name until one exists, as a pod's resolver does.
async fn resolve(from: Ipv4Addr, server: SocketAddr, names: Vec<NameBuf>) -> Result<()> {
    let socket = UdpSocket::bind((from, 0)).await?;
    socket.connect(server).await?;
    let mut buffer = [0; 512];
    for name in names {
        let mut query = Vec::new();
        Query::new(rand::random(), name.as_name(), Type::A).write(&mut query);
        socket.send(&query).await?;
        let length = socket.recv(&mut buffer).await?;
        if !Reply::parse(&buffer[..length]).is_ok_and(|reply| reply.rcode == Rcode::NXDOMAIN) {
            break;
        }
    }
    Ok(())
}

/// Answers for `.example`, as slowly as a distant server would.
pub async fn answer(socket: UdpSocket) -> Result<()> {
    let (socket, mut buffer) = (Arc::new(socket), [0; 1232]);
    loop {
        let (length, asker) = socket.recv_from(&mut buffer).await?;
        let Ok(query) = Query::parse(&buffer[..length]) else { continue };
        let (name, mut answer) = (query.question.name, Answer::default());
        let text = name.to_lowercase().to_string();
        answer.recursion_available = true;
        let mut delay = rand::random_range(12..36);
        match text.strip_suffix('.').filter(|text| text.ends_with(".example")) {
            Some(text) if world::is_broken(text) => (answer.rcode, delay) = (Rcode::SERVFAIL, 400),
            Some(text) if query.question.qtype == Type::A => {
                answer.push_address(
                    Section::Answer,
                    name,
                    TTL,
                    world::outside_address(text).into(),
                );
            }
            Some(_) => {}
            None if name.is_root() => {}
            None => (answer.rcode, delay) = (Rcode::NXDOMAIN, 1),
        }
        let (mut reply, socket) = (Vec::new(), socket.clone());
        query.write_reply(&answer, &mut reply);
        tokio::spawn(async move {
            sleep(Duration::from_millis(delay)).await;
            socket.send_to(&reply, asker).await
        });
    }
}
