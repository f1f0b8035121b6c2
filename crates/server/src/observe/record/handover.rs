//! Moves a stopping server's record to a central replica, over TCP to its DNS port.
//!
//! The donor greets, and the heir accepts with one byte. The donor sends the record's length and the
//! record, and the heir confirms with another byte. Nothing of the heir's record ever goes out.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use portolan_cluster::Currency;
use portolan_usage::{LedgerCopy, Lineage, SavedRecord};
use portolan_wire::{DNS_PORT, frame, split_message};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tracing::{info, warn};

use super::options::Heir;
use super::recorder::{self, Recorder};
use crate::observe::surroundings;

/// Read as a DNS header, the greeting has the QR bit set, so any other server ignores it.
const GREETING: &[u8] = b"\0\0\x80portolan-record-1";
const YES: u8 = 1;
const NO: u8 = 0;

/// Each try may reach another replica: one that is older, stopping or busy does not take it.
const TRIES: usize = 8;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
const STEP_TIMEOUT: Duration = Duration::from_secs(3);
const TIMEOUT: Duration = Duration::from_secs(10);

/// An heir takes a record of up to twice its own budget, and always one of this size.
const ALWAYS_TAKEN: usize = 32 << 20;

/// One record is in memory at a time.
static TURN: Semaphore = Semaphore::const_new(1);

/// Returns whether an heir may have the record now.
pub fn send(heirs: &[Heir], more: Vec<SocketAddr>, copy: &LedgerCopy, lineage: &Lineage) -> bool {
    let addresses = Vec::from_iter(heirs.iter().filter_map(locate).chain(more));
    let (deadline, mut failure) = (Instant::now() + TIMEOUT, None);
    for &address in addresses.iter().cycle().take(TRIES).take_while(|_| Instant::now() < deadline) {
        match offer(address, copy, lineage).map(|mut stream| read_byte(&mut stream, TIMEOUT)) {
            Ok(Ok(YES)) => {
                info!("Handed the record of uses to a replica at {address}");
                return true;
            }
            // Sending the record again could count it twice.
            Ok(Err(error)) => {
                warn!("The replica at {address} did not confirm the record of uses: {error}");
                return true;
            }
            Ok(Ok(_)) => failure = Some((address, io::Error::other("it was refused"))),
            Err(error) => failure = Some((address, error)),
        }
        std::thread::sleep(RETRY_PAUSE);
    }
    if let Some((address, error)) = failure {
        warn!("No replica at {address} took the record of uses, which ends with this pod: {error}");
    }
    false
}

fn locate(heir: &Heir) -> Option<SocketAddr> {
    let service = match heir {
        Heir::Address(address) => return Some(*address),
        Heir::Service(key) => key,
    };
    // A cluster that is cut off may still hold an address that has passed to a tenant's Service.
    let followed = surroundings::current();
    let clusters = followed.clusters.iter().map(|(_, cluster)| cluster);
    let mut current = clusters.filter(|cluster| cluster.currency() == Currency::Current);
    let address = current.find_map(|cluster| cluster.reader().load().cluster_ip(service))?;
    Some(SocketAddr::new(address, DNS_PORT))
}

/// Gives the connection once the whole record has been sent.
fn offer(
    heir: SocketAddr,
    copy: &LedgerCopy,
    lineage: &Lineage,
) -> io::Result<std::net::TcpStream> {
    let mut stream = std::net::TcpStream::connect_timeout(&heir, CONNECT_TIMEOUT)?;
    stream.set_write_timeout(Some(STEP_TIMEOUT))?;
    let mut bytes = Vec::new();
    frame(&mut bytes, |out| out.extend(GREETING));
    stream.write_all(&bytes)?;
    if read_byte(&mut stream, STEP_TIMEOUT)? != YES {
        return Err(io::Error::other("it does not know this address as a server's"));
    }
    bytes.clear();
    copy.write(lineage, &mut bytes)?;
    stream.write_all(&(bytes.len() as u32).to_be_bytes())?;
    stream.write_all(&bytes)?;
    Ok(stream)
}

fn read_byte(stream: &mut std::net::TcpStream, timeout: Duration) -> io::Result<u8> {
    let mut byte = [0];
    stream.set_read_timeout(Some(timeout))?;
    stream.read_exact(&mut byte).map(|()| byte[0])
}

/// Whether these first bytes of a connection are a donor's greeting.
pub fn is_greeting(received: &[u8]) -> bool {
    split_message(received).is_some_and(|(message, _)| message == GREETING)
}

/// Serves a connection that has sent a greeting.
pub async fn receive(stream: &TcpStream) {
    let taken = match recorder::get() {
        Some(recorder) => take(recorder, stream).await.unwrap_or(false),
        None => false,
    };
    _ = write_byte(stream, if taken { YES } else { NO }).await;
}

async fn take(recorder: &'static Recorder, stream: &TcpStream) -> io::Result<bool> {
    let donor = stream.peer_addr()?.ip().to_canonical();
    if !recorder.is_donor(donor) {
        return Ok(false);
    }
    let turn = tokio::time::timeout(STEP_TIMEOUT, TURN.acquire()).await?;
    write_byte(stream, YES).await?;
    let transfer = async {
        let len =
            read(stream, 4).await?.into_iter().fold(0, |len, byte| len << 8 | usize::from(byte));
        match len <= ALWAYS_TAKEN.max(recorder.options.budget * 2) {
            true => read(stream, len).await,
            false => Err(io::ErrorKind::FileTooLarge.into()),
        }
    };
    let bytes = tokio::time::timeout(TIMEOUT, transfer).await??;
    // A tenant's pod may have connected from the address that a server had just left.
    if !recorder.is_donor(donor) {
        return Ok(false);
    }
    let absorbed = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        SavedRecord::read(&bytes)
            .inspect_err(|error| warn!("Refused the record of uses of {donor}: {error}"))
            .is_ok_and(|saved| recorder.absorb(&saved, Some(donor)))
    });
    Ok(absorbed.await?)
}

async fn read(stream: &TcpStream, len: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut filled) = (vec![0; len], 0);
    while filled < len {
        let read = || stream.try_read(&mut bytes[filled..]);
        match stream.async_io(tokio::io::Interest::READABLE, read).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            more => filled += more,
        }
    }
    Ok(bytes)
}

async fn write_byte(stream: &TcpStream, byte: u8) -> io::Result<()> {
    stream.writable().await?;
    stream.try_write(&[byte]).map(drop)
}
