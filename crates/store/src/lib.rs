//! Local folders and object stores for nilas.
