//! Stands in for the Vortex format in a build without it, so that its files are refused with that reason.

use std::sync::Arc;

use nilas_scan::{Context, Error, FileFormat, FileReader, Result};

#[derive(Debug)]
pub(crate) struct Vortex;

impl FileFormat for Vortex {
    fn open(&self, path: &str, _: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        Err(Error::unsupported("it is a Vortex file, and this nilas was built without the `vortex` feature")
            .in_file(path))
    }

    fn name(&self) -> &str {
        "Vortex"
    }

    fn extensions(&self) -> &[&str] {
        &["vortex"]
    }

    fn magic(&self) -> &[u8] {
        b"VTXF"
    }
}
