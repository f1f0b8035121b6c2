//! Makes a zone of the messages of a transfer.

use anyhow::{Context, Result, anyhow, bail, ensure};
use portolan_wire::{Answer, Name, NameBuf, Rcode, Reply, Section, Type};

use crate::{Builder, Soa, Zone};

/// Reads the replies to one AXFR query. It has no socket.
pub struct Incoming {
    id: u16,
    origin: NameBuf,
    builder: Builder,
    /// The SOA of the first record, which also ends the transfer.
    soa: Option<Soa>,
}

impl Incoming {
    /// Prepares for the replies to the query that had this `id`.
    pub fn new(id: u16, origin: Name<'_>) -> Self {
        Self { id, origin: origin.to_buf(), builder: Builder::new(origin), soa: None }
    }

    /// Takes the next message, and returns the zone if that was its last.
    pub fn receive(&mut self, message: &[u8]) -> Result<Option<Zone>> {
        let answer = read_reply(message, self.id)?;
        ensure!(answer.section(Section::Answer).next().is_some(), "it sent no records");
        for record in answer.section(Section::Answer) {
            let is_soa = record.rtype == Type::SOA && record.owner == self.origin.as_name();
            match (self.soa, Soa::read(record.data).filter(|_| is_soa)) {
                (None, None) => bail!("the transfer does not begin with the zone's SOA record"),
                (None, first) => self.soa = first,
                (Some(first), Some(last)) => {
                    ensure!(first == last, "the zone changed during the transfer");
                    let builder = std::mem::replace(&mut self.builder, Builder::new(Name::ROOT));
                    return builder.finish().map(Some).map_err(|reason| anyhow!(reason));
                }
                (Some(_), None) => {}
            }
            self.builder.add(record).map_err(|reason| anyhow!("{}: {reason}", record.owner))?;
        }
        Ok(None)
    }
}

/// The records of a primary's reply, unless it is an error.
pub(super) fn read_reply(message: &[u8], id: u16) -> Result<Answer> {
    let reply = Reply::parse(message).context("its reply is not valid")?;
    ensure!(reply.id == id, "its reply is to another query");
    let answer = reply.read_answer().context("its reply is not valid")?;
    match answer.rcode {
        Rcode::NOERROR => Ok(answer),
        rcode @ (Rcode::REFUSED | Rcode::NOTAUTH) => {
            bail!("it says {rcode}; it must have the zone, and allow transfers to this address")
        }
        rcode => bail!("it says {rcode}"),
    }
}
