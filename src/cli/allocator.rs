//! Keeps a long run's resident memory near what it really holds, without paying for that in page faults.

/// glibc gives up to eight heaps to each core, and their holes add up from shard to shard. With one for each core, large
/// blocks can come from the heaps too, where they are reused. Mapping each anew cost a fifth of an export.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub(super) fn tune() {
    const MAPPED_FROM_BYTES: libc::c_int = 16 << 20;
    const SPARE_HEAP_BYTES: libc::c_int = 32 << 20;
    let heaps = std::thread::available_parallelism().map_or(1, |cores| cores.get() as libc::c_int);
    // SAFETY: mallopt takes no pointers, and no other thread has started yet.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, heaps);
        libc::mallopt(libc::M_MMAP_THRESHOLD, MAPPED_FROM_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, SPARE_HEAP_BYTES);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(super) fn tune() {}
