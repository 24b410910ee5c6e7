//! Users' logs, read into one kind of record.
