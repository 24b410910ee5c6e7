//! Tests of `prefixsim replay`.
