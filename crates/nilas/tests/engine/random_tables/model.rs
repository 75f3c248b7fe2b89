//! A naive model of a table: every row ever committed, struck out at the moment a delete reaches it.
//!
//! It knows nothing of sequence numbers. A delete applies to what is in the table before its commit.

use rand::Rng;
use rand::rngs::StdRng;
use serde_json::{Value, json};

use crate::support::iceberg::{File, Table, defaulted, field};
use crate::support::{layout, pick};

/// Each value is modelled by a small integer, in the order of the values.
pub type Row = [Option<i64>; 5];

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Id,
    Key,
    Word,
    At,
    /// Added during the table's history, so that old files lack it.
    Late,
}

const WORDS: [&str; 8] = ["", "a", "ab", "abc", "b", "longer than any bound is, 1", "longer than any bound is, 2", "é"];
/// Five hours short of a month, so that values differ in every time transform but seldom lie on a boundary.
const STEP_MICROS: i64 = 715 * 3_600_000_000 + 1_000_000;

impl Column {
    pub const ALL: [Column; 5] = [Self::Id, Self::Key, Self::Word, Self::At, Self::Late];

    pub fn name(self) -> &'static str {
        ["id", "key", "word", "at", "late"][self as usize]
    }

    pub fn random(self, random: &mut StdRng) -> i64 {
        if self == Self::Word { random.random_range(0..WORDS.len() as i64) } else { random.random_range(-4..5) }
    }

    pub fn literal(self, value: i64) -> String {
        match self {
            Self::Word => format!("'{}'", WORDS[value as usize]),
            Self::At => format!("to_timestamp_micros({})", value * STEP_MICROS),
            _ => value.to_string(),
        }
    }

    fn json(self, value: Option<i64>) -> Value {
        value.map_or(Value::Null, |value| match self {
            Self::Word => json!(WORDS[value as usize]),
            Self::At => json!(value * STEP_MICROS),
            _ => json!(value),
        })
    }
}

/// A row as [`Model::COLUMNS`] prints it.
pub fn line(row: &Row) -> String {
    let cells = Column::ALL.map(|column| column.json(row[column as usize]).to_string());
    cells.map(|cell| cell.replace('"', "").replace("null", "NULL")).join("|")
}

pub struct DataFile {
    pub file: File,
    /// Each row, and whether it is deleted.
    pub rows: Vec<(Row, bool)>,
    /// Its deleted positions, which a new vector must repeat.
    positions: Vec<u64>,
    vector: Option<File>,
}

pub struct Model {
    pub table: Table,
    pub files: Vec<DataFile>,
    pub next_id: i64,
    /// The commits that changed files and no rows.
    pub compactions: Vec<i64>,
    fields: Vec<Value>,
    /// What `late` holds in files that lack it.
    late_default: Option<i64>,
}

impl Model {
    pub const COLUMNS: &str = "id, key, word, CAST(at AS BIGINT), late";

    /// A table with a random history of `steps` changes.
    pub fn random(random: &mut StdRng, steps: usize) -> Self {
        let fields = vec![
            field(1, "id", "long"),
            field(2, "key", "int"),
            field(3, "word", "string"),
            field(4, "at", "timestamp"),
        ];
        let table = Table::new(random.random_range(2..=3), &fields);
        let mut model =
            Self { table, files: Vec::new(), next_id: 0, compactions: Vec::new(), fields, late_default: None };
        model.repartition(random);
        model.append(random, Vec::new());
        for _ in 0..steps {
            match random.random_range(0..14) {
                0..3 => model.append(random, Vec::new()),
                3..6 => model.delete_positions(random),
                6..8 => {
                    let deletes = model.equality_deletes(random);
                    model.table.commit(&deletes);
                }
                8 | 9 => {
                    let deletes = model.equality_deletes(random);
                    model.append(random, deletes);
                }
                10 => model.repartition(random),
                11 => model.compact(random),
                12 => model.add_late_column(random),
                _ if random.random() => model.table.version = 3,
                _ => {
                    model.fields[1]["type"] = json!("long");
                    model.table.evolve(&model.fields);
                }
            }
        }
        model.add_late_column(random);
        model
    }

    fn add_late_column(&mut self, random: &mut StdRng) {
        if self.fields.len() < Column::ALL.len() {
            self.late_default = (self.table.version == 3 && random.random()).then_some(2);
            let late = field(5, "late", "int");
            self.fields.push(self.late_default.map_or(late.clone(), |default| defaulted(late, default)));
            self.table.evolve(&self.fields);
            for (row, _) in self.files.iter_mut().flat_map(|file| &mut file.rows) {
                row[Column::Late as usize] = self.late_default;
            }
        }
    }

    fn repartition(&mut self, random: &mut StdRng) {
        let time = pick(random, &["year", "year", "month", "day", "hour", "bucket[2]"]);
        let key = pick(random, &["identity", "truncate[3]", "bucket[2]"]);
        let word = pick(random, &["identity", "truncate[1]", "bucket[3]"]);
        let specs: [&[_]; 6] =
            [&[], &[], &[(key, "key")], &[(word, "word")], &[(time, "at")], &[("bucket[2]", "word"), ("year", "at")]];
        self.table.repartition(pick(random, &specs));
    }

    fn random_rows(&mut self, random: &mut StdRng, count: usize) -> Vec<Row> {
        let present = pick(random, &[1.0, 0.9, 0.5]);
        let row = |_| {
            self.next_id += 1;
            Column::ALL.map(|column| match column {
                Column::Id => Some(self.next_id - 1),
                _ => random.random_bool(present).then(|| column.random(random)),
            })
        };
        (0..count).map(row).collect()
    }

    fn columns(&self, rows: &[Row]) -> Value {
        let values = |column: &Column| rows.iter().map(|row| column.json(row[*column as usize])).collect::<Value>();
        Column::ALL[..self.fields.len()].iter().map(|column| (column.name(), values(column))).collect()
    }

    /// The rows of each partition of the current spec. Their ids must differ.
    fn split(&self, rows: &[Row]) -> Vec<Vec<Row>> {
        let in_part = |part: Value| {
            let ids = part["id"].as_array().unwrap();
            rows.iter().filter(|row| ids.contains(&json!(row[0]))).copied().collect()
        };
        self.table.split(&self.columns(rows)).into_iter().map(in_part).collect()
    }

    fn write(&self, random: &mut StdRng, rows: &[Row]) -> Vec<DataFile> {
        let write = |rows: Vec<Row>| {
            let layout = layout(pick(random, &[5, 16, 1_000]), pick(random, &[2, 7, 1_000]));
            let file = self
                .table
                .file(self.columns(&rows))
                .layout(layout.set_dictionary_enabled(random.random_bool(0.7)))
                .data();
            let file = if random.random_bool(0.2) { file.without_metrics() } else { file };
            DataFile {
                file,
                rows: rows.into_iter().map(|row| (row, false)).collect(),
                positions: Vec::new(),
                vector: None,
            }
        };
        self.split(rows).into_iter().map(write).collect()
    }

    /// Commits new rows together with `deletes`, which do not reach them.
    fn append(&mut self, random: &mut StdRng, deletes: Vec<File>) {
        let count = pick(random, &[1, 6, 30, 90]);
        let rows = self.random_rows(random, count);
        let files = self.write(random, &rows);
        self.table.commit(files.iter().map(|data| &data.file).chain(&deletes));
        self.files.extend(files);
    }

    /// Rewrites a file's live rows in the current spec, and leaves its deletes dangling.
    fn compact(&mut self, random: &mut StdRng) {
        if self.files.len() > 1 {
            let old = self.files.swap_remove(random.random_range(0..self.files.len()));
            let live: Vec<Row> = old.rows.iter().filter(|(_, deleted)| !deleted).map(|(row, _)| *row).collect();
            let files = self.write(random, &live);
            self.table.replace([&old.file], files.iter().map(|data| &data.file));
            self.compactions.push(self.table.last_commit());
            self.files.extend(files);
        }
    }

    fn delete_positions(&mut self, random: &mut StdRng) {
        let partition = self.files[random.random_range(0..self.files.len())].file.partition.clone();
        let (mut targets, mut replaced) = (Vec::new(), Vec::new());
        let vectors = self.table.version == 3;
        for data in self.files.iter_mut().filter(|data| data.file.partition == partition) {
            let share = pick(random, &[0.05, 0.3, 0.3, 0.9, 1.0]);
            let new: Vec<u64> = (0..data.rows.len() as u64).filter(|_| random.random_bool(share)).collect();
            new.iter().for_each(|&position| data.rows[position as usize].1 = true);
            data.positions.extend(&new);
            replaced.extend(data.vector.take());
            targets.push((if vectors { data.positions.clone() } else { new }, data));
        }
        let listed: Vec<_> = targets.iter().map(|(positions, data)| (&data.file, &positions[..])).collect();
        let added = match vectors {
            true => self.table.vectors(&listed),
            false if random.random() => vec![self.table.position_deletes(&listed)],
            false => listed.chunks(1).map(|one| self.table.position_deletes(one)).collect(),
        };
        self.table.replace(&replaced, &added);
        if vectors {
            targets.into_iter().zip(added).for_each(|((_, data), vector)| data.vector = Some(vector));
        }
    }

    /// Strikes out the rows that some random keys match, and returns the files that say so.
    fn equality_deletes(&mut self, random: &mut StdRng) -> Vec<File> {
        use Column::*;
        let choices: [&[Column]; 6] = [&[Id], &[Key], &[Word], &[At, Key], &[Key, Word], &[Late, Word]];
        let keys = pick(random, &choices[..if self.fields.len() == Column::ALL.len() { 6 } else { 5 }]);
        let known: Vec<Row> = self.files.iter().flat_map(|data| &data.rows).map(|(row, _)| *row).collect();
        let mut rows = self.random_rows(random, 1);
        rows.extend((0..if keys == [Id] { 12 } else { 2 }).map(|_| pick(random, &known)));
        rows.sort_unstable();
        rows.dedup();

        let names: Vec<_> = keys.iter().map(|key| key.name()).collect();
        let parts: Vec<_> = self.split(&rows).into_iter().map(|rows| (self.columns(&rows), rows)).collect();
        let write = |(whole, rows): (Value, Vec<Row>)| {
            let only_keys = names.iter().map(|name| (*name, whole[name].clone())).collect();
            let stored = if random.random() { whole.clone() } else { only_keys };
            let file = self.table.file(stored).partition_of(whole).equality_deletes(&names);
            let reached = |data: &&mut DataFile| file.partition.1.is_empty() || data.file.partition == file.partition;
            for (row, deleted) in self.files.iter_mut().filter(reached).flat_map(|data| &mut data.rows) {
                *deleted |= rows.iter().any(|gone| keys.iter().all(|&key| gone[key as usize] == row[key as usize]));
            }
            if random.random_bool(0.2) { file.without_metrics() } else { file }
        };
        parts.into_iter().map(write).collect()
    }
}
