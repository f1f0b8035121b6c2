//! The messages of a lookup that went upstream.
//!
//! No lookup keeps its packets, so these are written again from its request and its answer.

use portolan_engine::Forwarded;
use portolan_wire::{ADVERTISED_SIZE, Answer, Edns, MAX_MESSAGE, Query};

#[derive(Default)]
pub struct Exchange {
    pub query: Vec<u8>,
    pub reply: Vec<u8>,
    answer: Answer,
}

impl Exchange {
    /// Both messages get `id`, which is the client's, so that a reader can match all four.
    pub fn fill(&mut self, id: u16, forwarded: &Forwarded) {
        let request = forwarded.request();
        let query = Query {
            id,
            opcode: 0,
            recursion_desired: request.recursion_desired,
            authentic_data: true,
            checking_disabled: request.checking_disabled,
            question: request.question,
            edns: Some(Edns {
                udp_size: ADVERTISED_SIZE,
                version: 0,
                dnssec_ok: request.dnssec_ok,
            }),
            options: request.options,
        };
        self.query.clear();
        self.reply.clear();
        self.answer.reset(MAX_MESSAGE);
        forwarded.fetched.write(request.question.name, &mut self.answer);
        query.write(&mut self.query);
        query.write_reply(&self.answer, &mut self.reply);
    }
}
