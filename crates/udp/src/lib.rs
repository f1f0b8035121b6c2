//! Batched datagrams with the right source address for Portolan.
