//! Gives free memory back to the system.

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

/// glibc by itself returns only the top of a heap, which one live allocation can hold in place.
pub fn trim() {
    #[cfg(target_env = "gnu")]
    malloc_trim(0);
}
