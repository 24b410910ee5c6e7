//! Calling the library without the GIL, with Ctrl-C, and with its errors as exceptions.

use std::num::NonZeroUsize;
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use prefixsim::sweep::Progress;
use prefixsim::{Error, Result};
use pyo3::prelude::*;
use rayon::ThreadPoolBuilder;

const POLL: Duration = Duration::from_millis(50);

/// `None` is all cores.
pub(crate) type Threads = Option<NonZeroUsize>;

pyo3::import_exception!(prefixsim, PrefixsimError);

pub(crate) fn raise(error: Error) -> PyErr {
    PrefixsimError::new_err(error.to_string())
}

/// Does `job` on other threads, while this one waits for it or for a signal.
pub(crate) fn call<T: Send + 'static>(
    py: Python<'_>,
    threads: Threads,
    job: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    call_while(py, threads, |py| py.check_signals(), job)
}

/// Like [`call`], giving up as soon as `carry_on` raises. A job that cannot be cancelled, such as
/// reading a log, is left to end by itself.
pub(crate) fn call_while<T: Send + 'static>(
    py: Python<'_>,
    threads: Threads,
    carry_on: impl Fn(Python<'_>) -> PyResult<()> + Send,
    job: impl FnOnce(&Progress) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let progress = Arc::new(Progress::default());
    let (running, finished) = mpsc::channel::<()>();
    let worker = std::thread::Builder::new().spawn({
        let progress = progress.clone();
        move || {
            let _running = running;
            // Never rayon's global pool: a forked child would inherit it without its threads, and hang.
            ThreadPoolBuilder::new()
                .num_threads(threads.map_or(0, usize::from))
                .build_scoped(|thread| thread.run(), |pool| pool.install(|| job(&progress)))
                .map_err(|cause| Error::new(cause).at("threads").help("use fewer"))?
        }
    })?;
    py.detach(move || {
        while finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            Python::attach(&carry_on).inspect_err(|_| progress.cancel())?;
        }
        worker.join().unwrap_or_else(|panic| resume_unwind(panic)).map_err(raise)
    })
}
