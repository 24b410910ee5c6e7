//! One test binary, with a file for each behaviour.

mod check;
mod commands;
mod fit;
mod imports;
mod logs;
mod model;
mod plan;
mod replay;
mod report;
mod scenario;
mod serve;
mod support;
