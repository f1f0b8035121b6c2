//! Takes one message of a batch from its bytes to a reply, or to a query that waits.

use portolan_wire::{Query, Rejection, ixfr_serial};
use portolan_zone::Signature;

use super::{Batch, Observer, Waiting};
use crate::fetches::Fetches;
use crate::lookup::Pause;
use crate::request::Request;
use crate::{Client, Ending, Malformed, Outcome, Pods};

impl<O: Observer> Batch<'_, O> {
    /// Appends the reply to `out`, or returns a query that waits for an upstream, or does neither
    /// if the message is best ignored.
    #[inline]
    pub fn handle(
        &mut self,
        message: &[u8],
        client: &Client,
        out: &mut Vec<u8>,
    ) -> Option<Waiting<O>> {
        let size = message.len();
        let query =
            Query::parse(message).map_err(|why| self.reject(why, client, size, out)).ok()?;
        let keys = &self.pipeline.keys;
        let signed = if keys.is_empty() { None } else { Signature::check(message, keys) };
        let signature = signed.as_deref();
        let request =
            Request { query, client, signature, size, is_admitted: false, waiting_since: None };
        let mut pause = self.run(&request, &Fetches::default(), out)?;
        if let Pause::Transfer(transfer) = &mut pause {
            transfer.known_serial = ixfr_serial(message);
        }
        Some(Waiting::new(self.pipeline, &request, message, self.now, pause).signed(signed))
    }

    #[cold]
    fn reject(&mut self, rejection: Rejection, client: &Client, size: usize, out: &mut Vec<u8>) {
        let ending = Ending::Malformed(match rejection {
            Rejection::Silence => Malformed::NotAQuery,
            Rejection::Reply(reply) => {
                out.extend_from_slice(&reply);
                Malformed::BadBody
            }
        });
        let pods = Pods(&self.worker.clusters);
        let outcome = Outcome {
            client,
            size,
            received: self.now,
            waited: None,
            events: &[],
            forwarded: &[],
            pods,
            ending,
        };
        self.worker.observer.observe(self.pipeline.context(None), &outcome);
    }
}
