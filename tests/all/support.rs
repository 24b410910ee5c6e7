//! What the tests share: the command in a scratch folder, and scenarios through the library.

use std::path::{Path, PathBuf};

use prefixsim::result::{Cell, Figure};
use prefixsim::{RunResult, Scenario};
use serde_json::Value;

/// A scratch folder to run the command in.
pub(crate) struct Sandbox(tempfile::TempDir);

/// What one run of the command gave.
#[derive(Debug)]
pub(crate) struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command(&self, args: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_prefixsim"));
        command.current_dir(self.0.path()).args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.pipe(args, "")
    }

    pub(crate) fn pipe(&self, args: &[&str], stdin: impl Into<Vec<u8>>) -> Ran {
        let output = assert_cmd::Command::from_std(self.command(args)).write_stdin(stdin).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran { code: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// Exit 2, with all of `words` in the message.
    #[track_caller]
    pub(crate) fn refuses(self, words: &[&str]) {
        assert_mentions(&self.exits(2).stderr, words);
    }
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, words: &[&str]) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for word in words {
        assert!(unwrapped.contains(word), "no `{word}` in: {text}");
    }
}

/// A scenario's text, with `--set` assignments applied.
#[track_caller]
pub(crate) fn scenario(text: &str, sets: &[&str]) -> Scenario {
    let mut scenario = Scenario::parse(text, "test.toml").unwrap();
    sets.iter().for_each(|assignment| scenario.set_flag(assignment).unwrap());
    scenario
}

#[track_caller]
pub(crate) fn run(text: &str, sets: &[&str]) -> RunResult {
    prefixsim::run(&scenario(text, sets)).unwrap_or_else(|error| panic!("{error}"))
}

/// The first cell of a scenario.
#[track_caller]
pub(crate) fn cell(text: &str, sets: &[&str]) -> Cell {
    run(text, sets).cells.remove(0)
}

#[track_caller]
pub(crate) fn assert_near(value: f64, expected: f64, tolerance: f64) {
    assert!((value - expected).abs() <= tolerance, "{value} is not within {tolerance} of {expected}");
}

/// `exact` lies within twice the figure's margin, which is itself under `precision`.
#[track_caller]
pub(crate) fn assert_agrees(figure: Figure, exact: f64, precision: f64) {
    let margin = (figure.bounds().1 - figure.value).max(figure.value - figure.bounds().0);
    assert!(margin <= precision, "{figure:?} is too wide to test against {exact}");
    assert_near(figure.value, exact, 2.0 * margin + 1e-9);
}

/// Property tests that try the same cases on every run.
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
