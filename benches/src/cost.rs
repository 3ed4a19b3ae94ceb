//! CPU time, which other work on the machine disturbs far less than it does elapsed time.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::Result;

/// User and system time of all threads of this process, and of none of its children.
pub fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a timespec that outlives the call.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut time) };
    assert_eq!(status, 0, "this system has no CPU clock");
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Of a child process.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

impl Cost {
    /// Runs the command to its successful end.
    pub fn of(command: &mut Command) -> Result<Self> {
        let (started, child, mut status) = (Instant::now(), command.spawn()?.id() as libc::pid_t, 0);
        // SAFETY: all zeroes are a valid rusage, and both pointers outlive the call.
        let (ended, usage) = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            (libc::wait4(child, &raw mut status, 0, &raw mut usage), usage)
        };
        if ended != child || status != 0 {
            return Err(format!("{command:?} failed").into());
        }
        let cpu = [usage.ru_utime, usage.ru_stime].map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6);
        let per_mib = if cfg!(target_os = "macos") { 1024.0 * 1024.0 } else { 1024.0 };
        let peak_mib = usage.ru_maxrss as f64 / per_mib;
        Ok(Self { seconds: started.elapsed().as_secs_f64(), cpu_seconds: cpu[0] + cpu[1], peak_mib })
    }
}
