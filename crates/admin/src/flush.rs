//! What a server replies to `portolan flush`.

use serde::{Deserialize, Serialize};

/// Where the command sends its names.
pub const PATH: &str = "/flush";

/// Takes the same request and gives the same reply, but removes nothing.
pub const PREVIEW_PATH: &str = "/flush/preview";

#[derive(Default, Serialize, Deserialize)]
pub struct Flushed {
    /// How many entries were removed from the caches.
    pub entries: usize,
    /// How many of them are answers that cannot be fetched again now.
    #[serde(default)]
    pub irreplaceable: usize,
    /// The names of a few irreplaceable answers.
    #[serde(default)]
    pub examples: Vec<String>,
}
