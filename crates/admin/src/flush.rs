//! What a server replies to `portolan flush`.

use serde::{Deserialize, Serialize};

/// Where the command sends its names.
pub const PATH: &str = "/flush";

#[derive(Serialize, Deserialize)]
pub struct Flushed {
    /// How many entries the caches lost.
    pub entries: usize,
}
