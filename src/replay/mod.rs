//! What a log shows, and what other keys and retention would have done to it.
