//! Pushdown and UNLOAD. `tests/sql/pushdown.slt` has the single cases.

mod queries;
mod same_answers;
mod unload;
