//! The target for SQL. A statement is parsed and planned but never run, by a guest, who can name no path or URL.

use std::sync::LazyLock;

use nilas::{ErrorKind, Options, Session};
use tokio::runtime::{Builder, Runtime};

use crate::{Outcome, ROOT};

static GUEST: LazyLock<(Runtime, Session)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let guest = runtime.block_on(async {
        let host = Session::new(Options::default().configured_catalogs(false)).unwrap();
        let orders = std::fs::canonicalize(format!("{ROOT}/examples/orders")).unwrap();
        host.register("orders", orders.to_str().unwrap()).await.unwrap();
        host.guest(false)
    });
    (runtime, guest)
});

/// Only a syntax error counts as a refusal: most statements that write are parsed, and then lack a catalog.
pub(crate) fn run(input: &[u8]) -> Outcome {
    let text = String::from_utf8_lossy(input);
    for statement in nilas::split(&text) {
        assert!(nilas::split(statement).count() <= 1, "{statement:?} is cut again");
    }
    let _ = (nilas::is_complete(&text), nilas::may_commit(&text));
    let (runtime, guest) = &*GUEST;
    let Err(error) = runtime.block_on(guest.describe(&text)) else { return Outcome::Read };
    assert_ne!(error.kind(), ErrorKind::Internal, "{error}");
    if error.to_string().starts_with("syntax error") { Outcome::Refused } else { Outcome::Read }
}

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    nilas::split(include_str!("seeds.sql")).map(|statement| statement.as_bytes().to_vec()).collect()
}
