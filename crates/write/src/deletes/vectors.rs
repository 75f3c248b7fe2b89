//! Deletion vectors: roaring bitmaps, all of one commit in one Puffin file.

use std::io::Write;

use nilas_iceberg::inventory::{Content, ContentFile, Format, ListedFile, VECTOR_MAGIC};
use roaring::RoaringTreemap;
use serde_json::json;

use crate::metadata::Document;
use crate::settings::Settings;
use crate::workspace::Workspace;
use crate::{Error, Result};

const PUFFIN_MAGIC: &[u8] = b"PFA1";

/// The reserved id of the column `_pos`.
const ROW_POSITION: i32 = 2_147_483_645;

pub(super) fn write(
    table: &Document,
    workspace: &Workspace,
    deleted: Vec<(ListedFile, RoaringTreemap)>,
) -> Result<Vec<ContentFile>> {
    let (path, mut file) = workspace.create(&Settings(table).data_folder(), "-deletes.puffin")?;
    file.write_all(PUFFIN_MAGIC)?;
    let (mut offset, mut entries, mut blobs) = (PUFFIN_MAGIC.len(), Vec::new(), Vec::new());
    for (data, mut bitmap) in deleted {
        let mut body = VECTOR_MAGIC.to_vec();
        bitmap.optimize();
        bitmap.serialize_into(&mut body)?;
        let blob = [&length(&body)?.to_be_bytes()[..], &body, &crc32fast::hash(&body).to_be_bytes()].concat();
        file.write_all(&blob)?;
        // The snapshot and its sequence number are not known before the commit.
        blobs.push(json!({
            "type": "deletion-vector-v1", "fields": [ROW_POSITION], "snapshot-id": -1, "sequence-number": -1,
            "offset": offset, "length": blob.len(),
            "properties": {"referenced-data-file": data.path(), "cardinality": bitmap.len().to_string()},
        }));
        entries.push(ContentFile {
            content: Content::PositionDeletes,
            path: path.clone(),
            format: Format::Puffin,
            partition: data.partition().clone(),
            rows: bitmap.len(),
            referenced_file: Some(data.path().to_owned()),
            content_offset: Some(offset as i64),
            content_size: Some(blob.len() as i64),
            ..ContentFile::default()
        });
        offset += blob.len();
    }
    let payload = json!({"blobs": blobs, "properties": {"created-by": concat!("nilas ", env!("CARGO_PKG_VERSION"))}});
    let (payload, flags) = (payload.to_string().into_bytes(), [0; 4]);
    let footer = [PUFFIN_MAGIC, &payload, &length(&payload)?.to_le_bytes(), &flags, PUFFIN_MAGIC].concat();
    file.write_all(&footer)?;
    file.finish()?;
    entries.iter_mut().for_each(|entry| entry.bytes = (offset + footer.len()) as u64);
    Ok(entries)
}

fn length(bytes: &[u8]) -> Result<i32> {
    bytes.len().try_into().map_err(|_| Error::unsupported("a deletion vector is over the limit of 2 GiB"))
}
