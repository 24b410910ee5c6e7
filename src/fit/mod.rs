//! A fleet profile, estimated from a log.
