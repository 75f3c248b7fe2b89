//! The Vortex reader and writer of nilas.
