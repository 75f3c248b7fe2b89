//! Queries across machines for nilas.
