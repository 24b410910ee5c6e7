//! One test binary, with a file for each behaviour.

mod check;
mod logs;
mod report;
