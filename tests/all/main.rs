//! One test binary, with a file for each behaviour.

mod check;
mod fit;
mod logs;
mod plan;
mod replay;
mod report;
mod serve;
mod support;
