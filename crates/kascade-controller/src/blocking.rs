//! Work that would hold up the runtime's other tasks, and the Lease with them.

/// Runs `work`. If it `is_long`, all other tasks go on meanwhile on another thread.
pub(crate) fn aside<T>(is_long: bool, work: impl FnOnce() -> T) -> T {
    if is_long { tokio::task::block_in_place(work) } else { work() }
}

/// glibc keeps freed memory for the thread that took it, and long work moves the tasks from thread to thread. Each
/// would come to hold as much as the controller needs at its peak. Call this before any thread starts.
pub fn share_one_heap() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "only an environment variable could set it otherwise")]
    // SAFETY: it takes two integers, and sets a limit under the allocator's own lock.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
