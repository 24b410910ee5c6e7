//! The result of a check, for a terminal, a pull request and GitHub annotations.
