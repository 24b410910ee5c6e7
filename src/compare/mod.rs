//! The one way to compare settings.
