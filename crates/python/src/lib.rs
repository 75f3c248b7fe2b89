//! The Python module of nilas.
