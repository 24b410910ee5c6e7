//! The flags and the output that commands share.

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

use crate::report::Report;
use crate::scenario::Value;
use crate::sweep::Progress;
use crate::{Error, Result, Scenario};

/// Changes to a scenario, and the threads to run it on.
#[derive(clap::Args)]
pub(super) struct Simulation {
    /// Set a field, and stop sweeping it: workload.rpm=60, or sweep.retention=[in_memory,24h]
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Independent runs of each cell
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub trials: Option<u32>,
    /// The same seed gives the same result
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(i64).range(0..))]
    pub seed: Option<i64>,
    /// Threads to use; the result does not depend on it [default: all cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true, value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

impl Simulation {
    /// Sizes the thread pool. Call it before anything is read or simulated.
    pub(super) fn start_threads(&self) -> Result<()> {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        pool.build_global().map_err(|cause| Error::new(cause).at("--threads").help("use fewer"))
    }

    pub(super) fn apply(&self, scenario: &mut Scenario) -> Result<()> {
        self.set.iter().try_for_each(|assignment| scenario.set_flag(assignment))?;
        set_given(scenario, "--trials", "trials", self.trials)?;
        set_given(scenario, "--seed", "seed", self.seed)
    }
}

/// Sets `path` from a flag, if that was given.
pub(super) fn set_given(
    scenario: &mut Scenario,
    flag: &str,
    path: &str,
    value: Option<impl Into<Value>>,
) -> Result<()> {
    value.map_or(Ok(()), |value| scenario.set_from(flag, path, value))
}

/// Where a result goes.
#[derive(clap::Args)]
pub(super) struct Output {
    /// The folder for the report, the charts and the data [default: output/NAME]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the result as JSON, and nothing else, on stdout
    #[arg(long)]
    pub json: bool,
    /// Write no report
    #[arg(long)]
    pub no_files: bool,
}

impl Output {
    /// Prints the result, then writes its report under `name` and returns the folder. `inputs` are
    /// the files that the command read. The report is only made if needed.
    pub(super) fn deliver(
        &self,
        name: &str,
        inputs: &[PathBuf],
        result: &impl Serialize,
        report: impl FnOnce() -> Report,
    ) -> Result<Option<PathBuf>> {
        let report = std::cell::LazyCell::new(report);
        if self.json {
            print_json(result)?
        } else {
            print(&report.terminal())?
        }
        if self.no_files {
            return Ok(None);
        }
        let folder = self.out.clone().unwrap_or_else(|| report.free_dir(name, inputs));
        let files = uninterrupted(|| report.write_keeping(&folder, inputs))?;
        say(format_args!("\nWrote {} files; open {}", files.len(), folder.join("report.html").display()));
        Ok(Some(folder))
    }
}

/// Does a short job that stages files. Ctrl-C takes effect after it, so that none is left behind.
pub(super) fn uninterrupted<T>(job: impl FnOnce() -> T) -> T {
    struct Signals {
        act_at_once: Arc<AtomicBool>,
        caught: Arc<AtomicUsize>,
    }
    static SIGNALS: LazyLock<Signals> = LazyLock::new(|| {
        let signals = Signals { act_at_once: Arc::default(), caught: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            // Where no handler can be set, the signal keeps its usual effect.
            let _ = flag::register_conditional_default(signal, signals.act_at_once.clone())
                .and_then(|_| flag::register_usize(signal, signals.caught.clone(), signal as usize));
        }
        signals
    });
    SIGNALS.act_at_once.store(false, SeqCst);
    let outcome = job();
    SIGNALS.act_at_once.store(true, SeqCst);
    if let signal @ 1.. = SIGNALS.caught.load(SeqCst) {
        let _ = low_level::emulate_default_handler(signal as i32);
    }
    outcome
}

/// Writes to stdout. A reader that has gone away, such as `head`, is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to stdout: {cause}")))
        }
        _ => Ok(()),
    }
}

pub(super) fn print_json(value: &impl Serialize) -> Result<()> {
    print(&(serde_json::to_string_pretty(value).map_err(Error::new)? + "\n"))
}

/// Writes a line to stderr, if anyone is there.
pub(super) fn say(line: impl Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

pub(super) fn say_notes(notes: &[String]) {
    notes.iter().for_each(|note| say(format_args!("note: {note}")));
}

/// Does `job`, with a progress bar on a terminal once it has taken a while. `work` is its size in
/// the units of [`Progress::done`], where that is known.
pub(super) fn with_progress<T>(work: Option<f64>, job: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    let (running, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let (bar, template) = match work {
                Some(work) => (ProgressBar::new(work as u64), "simulating {wide_bar} {percent}%, {eta} left"),
                None => (ProgressBar::no_length(), "{spinner} simulated {human_pos} requests in {elapsed}"),
            };
            ProgressStyle::with_template(template).into_iter().for_each(|style| bar.set_style(style));
            while finished.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                bar.set_position(progress.done());
            }
            bar.finish_and_clear();
        });
        let _running = running;
        job(progress)
    })
}
