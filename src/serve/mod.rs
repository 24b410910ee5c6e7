//! The explorer: a local page on the same engine.
