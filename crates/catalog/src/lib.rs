//! Iceberg catalogs for nilas.
