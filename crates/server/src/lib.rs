//! The Arrow Flight SQL server of nilas.
//! The crate is internal to nilas, and may change in any release.
//!
//! A call passes the `gate`, which checks its credentials and finds its client, and then the `service`, which hands
//! all work of the engine to a `queue`. That work runs on a runtime of its own, so busy queries never hold up a
//! cancel, a timeout or a health check. What a client's SQL may do is decided by [`nilas::Session::guest`] alone.

mod actions;
mod clients;
mod config;
mod connection;
mod credentials;
mod gate;
mod log;
mod metadata;
mod parameters;
mod prepared;
mod query;
mod queue;
mod results;
mod server;
mod service;
mod status;
mod types;
mod worker;

pub use config::{Config, Limits, Tls};
pub use credentials::{Credentials, Secret};
pub use server::serve;
pub use worker::work;
