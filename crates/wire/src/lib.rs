//! Reads and writes DNS messages for Portolan.
