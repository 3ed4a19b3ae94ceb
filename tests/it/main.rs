//! The real binary against the test servers and generated files. A test named `c_N` is a row of the hard cases in
//! `docs/testing.md`.

mod catalogs;
mod changing_source;
mod cloud;
mod errors;
mod fault_suite;
mod guards;
mod harness;
mod library;
mod names;
mod policies;
mod prompt;
mod publishing;
mod reconcile;
mod redshift;
mod resume;
mod rollback;
mod s3;
mod server_limits;
mod sharding;
mod sql;
mod stage;
mod steering;
mod sync;
mod values;
mod verify;
