//! How a written file is laid out: as the `vortex` crates lay it out by default, but for one step.
//!
//! Their default holds each column's chunks back so that several lie together. While a narrow
//! column does so, the chunks of all wider ones wait in memory, for millions of rows. Ours are
//! written as they come.

use std::sync::Arc;

use vortex::compressor::BtrBlocksCompressor;
use vortex::layout::LayoutStrategy;
use vortex::layout::layouts::chunked::writer::ChunkedLayoutStrategy;
use vortex::layout::layouts::collect::CollectStrategy;
use vortex::layout::layouts::compressed::{CompressingStrategy, CompressorPlugin};
use vortex::layout::layouts::dict::writer::DictStrategy;
use vortex::layout::layouts::flat::writer::FlatLayoutStrategy;
use vortex::layout::layouts::repartition::{RepartitionStrategy, RepartitionWriterOptions};
use vortex::layout::layouts::table::TableStrategy;
use vortex::layout::layouts::zoned::writer::{ZonedLayoutOptions, ZonedStrategy};
use vortex::session::VortexSession;

/// The size of a chunk before it is compressed, as in the default.
const CHUNK_BYTES: u64 = 1 << 20;

pub(super) fn strategy(session: &VortexSession) -> Arc<dyn LayoutStrategy> {
    let compressor: Arc<dyn CompressorPlugin> = Arc::new(BtrBlocksCompressor::from_session(session));
    let (flat, zones) = (FlatLayoutStrategy::default(), ZonedLayoutOptions::default());
    let zone_rows = zones.block_size.get();
    let blocks = |bytes: Option<u64>| RepartitionWriterOptions {
        block_size_minimum: bytes.unwrap_or(0),
        block_len_multiple: zone_rows,
        block_size_target: bytes,
        canonicalize: bytes.is_some(),
    };
    let one_chunk = CompressingStrategy::new(flat.clone(), compressor.clone());
    let chunks = CompressingStrategy::new(ChunkedLayoutStrategy::new(flat), compressor.clone());
    let chunks = RepartitionStrategy::new(chunks, blocks(Some(CHUNK_BYTES)));
    let coded = DictStrategy::new(chunks.clone(), one_chunk.clone(), chunks, Default::default(), compressor);
    let column = RepartitionStrategy::new(ZonedStrategy::new(coded, one_chunk.clone(), zones), blocks(None));
    Arc::new(TableStrategy::new(Arc::new(CollectStrategy::new(one_chunk)), Arc::new(column)))
}
