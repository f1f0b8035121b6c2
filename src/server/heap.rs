//! Gives free memory back to the system.

/// glibc by itself returns only the top of a heap, which one live allocation can hold in place.
#[cfg(target_env = "gnu")]
pub fn trim() {
    #[expect(unsafe_code, reason = "the function takes no pointer, and any thread may call it")]
    unsafe extern "C" {
        safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
    }
    malloc_trim(0);
}

#[cfg(not(target_env = "gnu"))]
pub fn trim() {}
