//! Local folders and object stores for nilas.
//! The crate is internal to nilas, and may change in any release.
//!
//! A [`Storage`] holds settings and credentials, and names an [`Object`] for each URL. Requests run on a runtime of
//! their own, which starts with the first of them, so any thread can wait for one. No error or `Debug` output holds
//! a secret.

mod aws;
mod error;
mod fence;
mod local;
mod location;
mod properties;
mod remote;
mod runtime;
mod storage;
mod upload;
mod vendor;

pub use aws::AwsSigner;
pub use error::{Error, ErrorKind, Result, panic_text};
pub use fence::Fence;
pub use location::{is_remote, is_web, local_path, redact, redact_within, split_store};
pub use properties::{Properties, flag};
pub use remote::{Contents, Fetched, Object, Version, Wanted};
pub use runtime::{Task, block_on, spawn, spawn_blocking, wait};
pub use storage::{NewFile, Storage};
pub use vendor::{Vended, Vendor};
