//! `nilas._native`, the compiled half of the Python package in `python/nilas`.
//!
//! The package holds the public names, their documentation and all that touches other Python libraries. This half
//! runs statements on threads of its own, which never run Python code, while the caller waits without the GIL.

mod cursor;
mod errors;
mod export;
mod feed;
mod import;
mod objects;
mod parameters;
mod polars;
mod session;
mod wait;
mod workers;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
#[pyo3(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    // A panic is reported once, as an exception. The hook is this library's own, so no other module's is changed.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(import::read_stream, module)?)?;
    module.add_class::<session::Session>()?;
    module.add_class::<cursor::Cursor>()?;
    module.add_class::<cursor::Reader>()?;
    module.add_class::<export::Batches>()?;
    module.add_class::<parameters::Column>()
}
