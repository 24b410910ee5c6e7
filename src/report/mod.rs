//! Results for people: the terminal, charts, CSV and HTML.
