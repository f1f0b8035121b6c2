//! Gives free memory back to the system after a burst of connections or waiting queries.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use super::drain::Drain;

/// This many connections or waiting queries hold about a megabyte.
const BURST: usize = 256;

/// How often the work in flight is counted while a burst lasts.
const RECOUNT: Duration = Duration::from_secs(2);

#[cfg(target_env = "gnu")]
#[expect(unsafe_code, reason = "neither function takes a pointer, and any thread may call them")]
unsafe extern "C" {
    safe fn mallopt(parameter: std::ffi::c_int, value: std::ffi::c_int) -> std::ffi::c_int;
    safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
}

/// Turns off glibc's fast bins. [`trim`] would merge them into the top of a thread's heap, which
/// only a `free` shrinks, and so at times leave megabytes there.
pub fn prepare() {
    #[cfg(target_env = "gnu")]
    {
        const M_MXFAST: std::ffi::c_int = 1;
        mallopt(M_MXFAST, 0);
    }
}

/// Has each large block mapped by itself, and so returned when it is freed. glibc would raise that
/// threshold to the largest block freed so far, and then keep the memory of each old list.
pub fn map_large_blocks() {
    #[cfg(target_env = "gnu")]
    {
        const M_MMAP_THRESHOLD: std::ffi::c_int = -3;
        mallopt(M_MMAP_THRESHOLD, 1 << 20);
    }
}

/// glibc by itself returns only the top of a heap, which one live allocation can hold in place.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    malloc_trim(0);
}

/// Trims the heap as each burst of work recedes.
#[derive(Clone, Default)]
pub struct Trimmer(Arc<Notify>);

impl Trimmer {
    /// Wakes [`Self::run`] if this much work is a burst.
    pub fn observe(&self, in_flight: usize) {
        if in_flight >= BURST {
            self.0.notify_one();
        }
    }

    /// Never returns, and sleeps between bursts.
    pub async fn run(self, work: Drain) {
        loop {
            self.0.notified().await;
            let mut peak = work.in_flight().max(BURST);
            while peak >= BURST {
                tokio::time::sleep(RECOUNT).await;
                let now = work.in_flight();
                peak = peak.max(now);
                if now < BURST || now + BURST <= peak {
                    trim();
                    peak = now;
                }
            }
        }
    }
}
