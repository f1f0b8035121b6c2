//! Has the scheduler run a thread soon after its datagram arrives, on a core that is busy.

/// The shortest time slice that Linux allows. A batch of queries takes about this long.
const SLICE_NANOSECONDS: u64 = 100_000;

/// Asks for short time slices for the calling thread, which takes no privilege.
///
/// From Linux 6.12, a thread with a shorter slice than the running one preempts it on waking, and
/// does not wait milliseconds for that one's slice to end. Its share of the core stays the same.
/// Older kernels ignore the request, and a sandbox may refuse it, which does no harm.
pub fn prefer_short_slices() {
    set_slice(SLICE_NANOSECONDS);
}

/// Gives up the short slices that the calling thread has inherited, so that threads with short slices
/// preempt it.
pub fn prefer_default_slices() {
    set_slice(0);
}

fn set_slice(nanoseconds: u64) {
    // SAFETY: it has only integers, for which zeros are valid.
    let mut policy: libc::sched_attr = unsafe { std::mem::zeroed() };
    let size = size_of_val(&policy);
    // SAFETY: the kernel writes at most `size` bytes, which is the size of `policy`.
    let status = unsafe { libc::syscall(libc::SYS_sched_getattr, 0, &raw mut policy, size, 0) };
    if status == 0 && policy.sched_policy == libc::SCHED_OTHER as u32 {
        policy.sched_runtime = nanoseconds;
        // SAFETY: the kernel reads as many bytes as it has just said that `policy` has.
        unsafe { libc::syscall(libc::SYS_sched_setattr, 0, &raw const policy, 0) };
    }
}
