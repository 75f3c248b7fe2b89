//! What the writer refuses, what it leaves behind, and how little it holds.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow::array::*;
use arrow::datatypes::Int32Type;
use nilas_vortex::VortexWriter;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::support::{open, read_all, write};

/// Keeps what is written, and fails beyond `room` bytes.
#[derive(Clone)]
struct Disk {
    bytes: Arc<Mutex<Vec<u8>>>,
    room: usize,
}

impl Write for Disk {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        let mut bytes = self.bytes.lock().unwrap();
        if bytes.len() + more.len() > self.room { Err(io::Error::other("no room is left")) } else { bytes.write(more) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn start(room: usize, batch: &RecordBatch) -> (Disk, VortexWriter) {
    let disk = Disk { bytes: Arc::default(), room };
    (disk.clone(), VortexWriter::new(Box::new(disk), batch.schema()).unwrap())
}

/// Half a megabyte that does not compress, beside two narrow columns.
fn noise(seed: u64) -> RecordBatch {
    let mut rng = StdRng::seed_from_u64(seed);
    let noise: ArrayRef = Arc::new(BinaryArray::from_iter_values((0..2048).map(|_| rng.random::<[u8; 256]>())));
    let words = Arc::new(StringArray::from_iter_values((0..2048).map(|row| ["on", "off", "idle"][row * row % 7 % 3])));
    let flags = Arc::new(BooleanArray::from(vec![true; 2048]));
    RecordBatch::try_from_iter([("noise", noise), ("word", words), ("flag", flags)]).unwrap()
}

#[test]
fn chunks_reach_the_output_while_rows_still_come() {
    let batch = noise(0);
    let (disk, mut writer) = start(usize::MAX, &batch);
    (0..48).for_each(|seed| writer.write(&noise(seed)).unwrap());
    let early = disk.bytes.lock().unwrap().len();
    writer.finish().unwrap();
    let bytes = disk.bytes.lock().unwrap();
    assert!(early > bytes.len() * 3 / 5, "{early} of {}", bytes.len());
    assert_eq!(open(&bytes).unwrap().row_groups().iter().sum::<usize>(), 48 * 2048);
}

#[test]
fn a_file_that_is_given_up_has_no_footer() {
    let batch = noise(0);
    let (disk, mut writer) = start(usize::MAX, &batch);
    writer.write(&batch).unwrap();
    drop(writer);
    assert_eq!(Arc::strong_count(&disk.bytes), 1);
    assert!(open(&disk.bytes.lock().unwrap()).is_err());
}

#[test]
fn the_outputs_error_comes_back() {
    let batch = noise(0);
    let (_, mut writer) = start(1000, &batch);
    let error = writer.write(&batch).and_then(|()| writer.finish()).unwrap_err();
    assert_eq!(error.to_string(), "cannot write the Vortex file: no room is left");
}

#[test]
fn a_type_that_vortex_lacks_is_refused_by_name() {
    let batch = RecordBatch::try_from_iter([("wait", Arc::new(DurationSecondArray::from(vec![1])) as _)]).unwrap();
    let error = VortexWriter::new(Box::new(io::sink()), batch.schema()).err().unwrap();
    assert!(error.to_string().contains("\"wait\" of type Duration"), "{error}");
}

#[test]
fn dictionary_arrays_and_no_rows_read_back() {
    let words = [Some("a"), None, Some("b"), Some("a")];
    let coded: ArrayRef = Arc::new(words.into_iter().collect::<DictionaryArray<Int32Type>>());
    let read = read_all(&*open(&write(vec![("c", coded.clone())])).unwrap()).unwrap();
    assert_eq!(read[0].as_string_view(), &StringViewArray::from_iter(words));
    let empty = open(&write(vec![("c", coded.slice(0, 0))])).unwrap();
    assert_eq!((empty.schema().field(0).name().as_str(), empty.row_groups()), ("c", &[][..]));
}
