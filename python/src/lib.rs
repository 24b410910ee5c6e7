//! `prefixsim._native`: the library, as the Python package calls it.
