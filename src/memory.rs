//! The memory that this process may have. Work that cannot fit is refused before it starts, and trials
//! that cannot fit together take turns.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use crate::{Error, Result};

/// Left for the program itself, its threads' stacks and its results.
const KEPT_BACK: f64 = 300e6;

/// The least of the machine's memory, its container's, and the process's own limits, in bytes.
static LIMIT: LazyLock<f64> = LazyLock::new(|| {
    let limits = sysinfo::System::new().map_or([None; 2], |mut system| {
        system.refresh_memory();
        [Some(system.total_memory()), system.cgroup_limits().map(|limits| limits.total_memory)]
    });
    #[cfg(unix)]
    let limits = {
        use rustix::process::{Resource, getrlimit};
        [limits, [Resource::As, Resource::Data].map(|resource| getrlimit(resource).current)].concat()
    };
    limits.into_iter().flatten().filter(|&bytes| bytes > 0).min().map_or(f64::INFINITY, |bytes| bytes as f64)
});

/// The bytes that running trials have reserved.
static RESERVED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

/// The bytes that work may take.
pub(crate) fn available() -> f64 {
    (*LIMIT - KEPT_BACK).max(*LIMIT / 4.0)
}

/// Refuses `what` if it needs more than is available.
pub(crate) fn check(bytes: f64, what: &str) -> Result<()> {
    if bytes <= available() {
        return Ok(());
    }
    let [needed, limit] = [bytes + KEPT_BACK, *LIMIT].map(|bytes| bytes / 1e9);
    Err(Error::new(format!(
        "{what} would need about {needed:.1} GB of memory, and this process may have {limit:.1} GB"
    )))
}

/// Memory that is set aside until this is dropped.
pub(crate) struct Reservation(u64);

/// Waits until `bytes` fit within `room` beside what other threads hold, or until they hold nothing.
pub(crate) fn reserve(bytes: f64, room: f64) -> Reservation {
    let reserved = RESERVED.lock().unwrap_or_else(PoisonError::into_inner);
    let is_full = |reserved: &mut u64| *reserved > 0 && *reserved as f64 + bytes > room;
    *RELEASED.wait_while(reserved, is_full).unwrap_or_else(PoisonError::into_inner) += bytes as u64;
    Reservation(bytes as u64)
}

impl Drop for Reservation {
    fn drop(&mut self) {
        *RESERVED.lock().unwrap_or_else(PoisonError::into_inner) -= self.0;
        RELEASED.notify_all();
    }
}
