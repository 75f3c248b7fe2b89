//! The Arrow Flight SQL server of nilas.
