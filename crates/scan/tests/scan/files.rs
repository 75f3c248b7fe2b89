//! `FileTable`: which files a path names, their partition columns, and how their schemas meet.

use std::fs;
use std::ops::Bound;
use std::os::unix::fs::symlink;
use std::sync::Arc;

use arrow::array::Int32Array;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use nilas_scan::*;
use parking_lot::Mutex;
use tempfile::TempDir;

/// A format whose files hold only their schema, as in `a:Int64 b:Utf8View`, and claim five rows.
#[derive(Debug, Default)]
struct Schemas {
    opened: Mutex<Vec<String>>,
}

struct Opened(SchemaRef);

impl FileFormat for Schemas {
    fn name(&self) -> &str {
        "Parquet"
    }

    fn extensions(&self) -> &[&str] {
        &["parquet", "parq", "pq"]
    }

    fn magic(&self) -> &[u8] {
        b"PAR1"
    }

    fn open(&self, path: &str, _: &Arc<Context>) -> Result<Arc<dyn FileReader>> {
        self.opened.lock().push(path.to_owned());
        let text = fs::read_to_string(path).map_err(|cause| Error::io(path, cause))?;
        let field = |(name, data_type): (&str, &str)| Field::new(name, data_type.parse().unwrap(), false);
        let fields: Vec<_> = text.split(' ').map(|column| field(column.split_once(':').unwrap())).collect();
        Ok(Arc::new(Opened(Arc::new(Schema::new(fields)))))
    }
}

impl FileReader for Opened {
    fn schema(&self) -> &SchemaRef {
        &self.0
    }

    fn row_groups(&self) -> &[usize] {
        &[2, 3]
    }

    fn column(&self, _: usize, _: usize) -> Result<Box<dyn ColumnReader>> {
        Err(Error::internal("planning reads no column"))
    }
}

struct Folder {
    root: TempDir,
    format: Arc<Schemas>,
}

impl Folder {
    fn new<S: AsRef<str>>(files: &[S]) -> Self {
        let folder = Self { root: TempDir::new().unwrap(), format: Arc::default() };
        files.iter().for_each(|file| folder.write(file.as_ref(), "id:Int64"));
        folder
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root.path().display())
    }

    fn write(&self, name: &str, schema: &str) {
        fs::create_dir_all(self.root.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), schema).unwrap();
    }

    fn open(&self, name: &str) -> FileTable {
        FileTable::open(&self.path(name), &[self.format.clone() as _], &Arc::default()).unwrap()
    }

    fn error(&self, name: &str) -> String {
        FileTable::open(&self.path(name), &[self.format.clone() as _], &Arc::default())
            .unwrap_err()
            .to_string()
            .replace(&self.path(""), "")
    }

    fn names(&self, tasks: &[Box<dyn FileTask>]) -> Vec<String> {
        tasks.iter().map(|task| task.path().replace(&self.path(""), "")).collect()
    }

    fn list(&self, name: &str) -> Vec<String> {
        self.names(&all(&self.open(name)))
    }
}

fn plan(table: &FileTable, condition: &Condition, context: &Arc<Context>) -> Vec<Box<dyn FileTask>> {
    let groups = table.plan(&Arc::new(condition.clone()), context).unwrap();
    groups.into_iter().flat_map(|group| group.files().unwrap()).collect()
}

fn all(table: &FileTable) -> Vec<Box<dyn FileTask>> {
    plan(table, &Condition::Unknown, &Arc::default())
}

fn bind(task: &dyn FileTask, column: usize) -> Result<Binding> {
    task.bind(task.format()?.open(task.path(), &Arc::default())?.schema(), column)
}

/// For each file, the column's constant value, or `#` and its index in the file.
fn sources(table: &FileTable, column: usize) -> Vec<String> {
    let describe = |task: Box<dyn FileTask>| match bind(&*task, column).unwrap() {
        Binding::Stored(index, _) => format!("#{index}"),
        Binding::Constant(value) => {
            assert_eq!((value.len(), value.data_type()), (1, table.schema().field(column).data_type()));
            ArrayFormatter::try_new(&value, &FormatOptions::new().with_null("NULL")).unwrap().value(0).to_string()
        }
    };
    all(table).into_iter().map(describe).collect()
}

fn columns(table: &FileTable) -> Vec<String> {
    table.schema().fields().iter().map(|field| format!("{}:{}", field.name(), field.data_type())).collect()
}

#[test]
fn a_folder_gives_its_data_files_in_order_and_opens_only_the_first() {
    let data = ["000000_0", "a.PARQUET", "b.snappy.parquet", "deep/er/c.parq", "v1.0/d.Pq"];
    let other = [
        "_SUCCESS",
        "_x=1.pq",
        ".a.parquet.crc",
        ".b.pq",
        "notes.txt",
        "_temporary/e.pq",
        ".k=1/f.pq",
        "deep_$folder$",
    ];
    let folder = Folder::new(&[&other[..], &data].concat());
    assert_eq!(folder.list(""), data);
    assert_eq!(*folder.format.opened.lock(), [folder.path("000000_0")]);
    assert_eq!(folder.list("notes.txt"), ["notes.txt"]);
    assert_eq!(folder.list("_temporary"), ["_temporary/e.pq"]);
}

#[test]
fn globs_match_files_and_folders() {
    let folder = Folder::new(&["a.pq", "b.dat", "_c.pq", ".d.pq", "x/a.pq", "x/y/a.pq", "x/_tmp/a.pq", "z/b.pq"]);
    assert_eq!(folder.list("*.pq"), ["a.pq"]);
    assert_eq!(folder.list("[ab].*"), ["a.pq", "b.dat"]);
    assert_eq!(folder.list("_*"), ["_c.pq"]);
    assert_eq!(folder.list("?/a.pq"), ["x/a.pq"]);
    assert_eq!(folder.list("**/a.pq"), ["a.pq", "x/a.pq", "x/y/a.pq"]);
    assert_eq!(folder.list("**/**/a.pq"), ["a.pq", "x/a.pq", "x/y/a.pq"]);
    assert_eq!(folder.list("x/**"), ["x/a.pq", "x/y/a.pq"]);
    assert_eq!(folder.list("[xz]"), ["x/a.pq", "x/y/a.pq", "z/b.pq"]);
}

#[test]
fn a_relative_glob_starts_from_the_current_folder() {
    let format = Arc::new(Schemas::default());
    let folder = Folder::new(&["k=1/a.pq"]);
    let up = "../".repeat(std::env::current_dir().unwrap().components().count());
    let table =
        FileTable::open(&format!("tes?s/../{up}{}", folder.path("*/a.pq")), &[format], &Arc::default()).unwrap();
    assert_eq!(sources(&table, 1), ["1"]);
}

#[test]
fn a_name_that_exists_is_not_a_pattern() {
    let folder = Folder::new(&["a1.pq", "a[1].pq", "d1/a.pq", "d[1]/a.pq", "[.pq"]);
    assert_eq!(folder.list("a[1].pq"), ["a[1].pq"]);
    assert_eq!(folder.list("[.pq"), ["[.pq"]);
    assert_eq!(folder.list("d[1]"), ["d[1]/a.pq"]);
    assert_eq!(folder.list("d[1]/*.pq"), ["d[1]/a.pq"]);
}

#[test]
fn links_are_followed_and_each_folder_is_read_once() {
    let folder = Folder::new(&["t/real/a.pq", "outside/b.pq"]);
    for (target, link) in [("t", "t/real/up"), ("t", "t/again"), ("t/real", "t/latest"), ("outside", "t/out")] {
        symlink(folder.path(target), folder.path(link)).unwrap();
    }
    assert_eq!(folder.list("t"), ["t/out/b.pq", "t/real/a.pq"]);
    assert_eq!(folder.list("t/**/*.pq"), ["t/out/b.pq", "t/real/a.pq"]);

    symlink(folder.path("gone"), folder.path("outside/a.pq")).unwrap();
    assert!(folder.error("outside").contains("outside/a.pq"));
    symlink(folder.path("t/real"), folder.path("t/k=1")).unwrap();
    assert!(folder.error("t").contains("'t/k=1': this partition is a second name"));
}

#[test]
fn paths_without_files_are_named() {
    let folder = Folder::new(&["empty/_SUCCESS"]);
    assert_eq!(folder.error("gone"), "cannot read 'gone': there is no such file or folder");
    assert_eq!(folder.error("empty"), "cannot read 'empty': the folder holds no Parquet files");
    assert_eq!(folder.error("empty/*"), "cannot read 'empty/*': no file matches the pattern");
    assert_eq!(folder.error("gone/*.pq"), "cannot read 'gone/*.pq': no file matches the pattern");
    assert!(folder.error("a[").starts_with("'a[' is neither a file nor a valid pattern"));
}

#[test]
fn partition_folders_become_columns() {
    let folder = Folder::new(&[
        "t=0/_n=-1/plain/a%20b=x%2Fy=%C3%A9+/f=1.pq",
        "t=0/_n=2/a%20b=/f.pq",
        "t=0/_n=__HIVE_DEFAULT_PARTITION__/a%20b=100%/f.pq",
    ]);
    for path in ["t=0", "t=0/", "t=0/**/*.pq", "t=0/*"] {
        let table = folder.open(path);
        assert_eq!(columns(&table), ["id:Int64", "_n:Int64", "a b:Utf8View"]);
        assert_eq!(sources(&table, 1), ["-1", "2", "NULL"]);
        assert_eq!(sources(&table, 2), ["x/y=é+", "", "100%"]);
    }
    assert_eq!(columns(&folder.open("t=0/_n=2/a%20b=/f.pq")), ["id:Int64"]);
}

#[test]
fn a_key_is_typed_only_if_every_value_round_trips() {
    let cases = [
        (["-9223372036854775808", "0"], DataType::Int64),
        (["2024-02-29", "__HIVE_DEFAULT_PARTITION__"], DataType::Date32),
        (["007", "7"], DataType::Utf8View),
        (["+1", "2"], DataType::Utf8View),
        (["-0", "2"], DataType::Utf8View),
        (["1", "9223372036854775808"], DataType::Utf8View),
        (["1", "2024-01-01"], DataType::Utf8View),
        (["2023-02-29", "2024-01-01"], DataType::Utf8View),
        (["2024-01-01", "2024-1-2"], DataType::Utf8View),
        (["2024-01-01", "2024-01-01 10%3A00%3A00"], DataType::Utf8View),
        (["__HIVE_DEFAULT_PARTITION__"; 2], DataType::Utf8View),
    ];
    for (values, expected) in cases {
        let table = Folder::new(&values.map(|value| format!("k={value}/f.pq"))).open("");
        assert_eq!(table.schema().field(1).data_type(), &expected, "{values:?}");
    }
}

#[test]
fn inconsistent_partition_keys_are_refused() {
    let error = |files: &[&str]| Folder::new(files).error("");
    assert_eq!(
        error(&["a=1/f.pq", "b=1/f.pq"]),
        "'b=1/f.pq': its partition keys are (b), but those of 'a=1/f.pq' are (a)"
    );
    assert!(error(&["a=1/f.pq", "f.pq"]).starts_with("'f.pq': its partition keys are ()"));
    assert!(error(&["a=1/a=2/f.pq"]).contains("'a' comes twice"));
    assert!(error(&["a=%FF/f.pq"]).contains("'%FF' in its path"));
}

#[test]
fn partitions_prune_files_unopened_unless_switched_off() {
    let mut files: Vec<_> = (0..600).map(|n| format!("n={n}/f.pq")).collect();
    files.push("n=__HIVE_DEFAULT_PARTITION__/f.pq".into());
    let folder = Folder::new(&files);
    let table = folder.open("");
    let is = |column, n| Condition::Test(column, Test::In(vec![Value::Int(n)]));
    let cases = [
        (is(1, 7), vec![7]),
        (Condition::Test(1, Test::Range(Bound::Excluded(Value::Int(597)), Bound::Unbounded)), vec![598, 599]),
        (Condition::Test(1, Test::IsNull), vec![600]),
        (Condition::And(vec![is(0, 1), is(1, 300), is(2, 0)]), vec![300]),
        (Condition::Or(vec![is(0, 1), is(1, 300)]), (0..=600).collect()),
    ];
    for (condition, kept) in cases {
        let mut expected: Vec<_> = kept.iter().map(|&file| files[file].clone()).collect();
        expected.sort();
        let on = Arc::new(Context::default());
        assert_eq!(folder.names(&plan(&table, &condition, &on)), expected);
        assert_eq!(on.counters.get(Counter::Files), 601);
        assert_eq!(on.counters.get(Counter::PartitionPruned), 601 - kept.len() as u64);

        let mut off = Context::default();
        off.switches.set(Switch::PartitionPruning, false);
        let mut tasks = plan(&table, &condition, &Arc::new(off));
        assert_eq!(tasks.len(), 601);
        tasks.retain(|task| !task.ruled_out(&condition));
        assert_eq!(folder.names(&tasks), expected);
    }
    assert_eq!(folder.format.opened.lock().len(), 1);
}

#[test]
fn a_stored_column_wins_over_its_folder_and_is_never_pruned_by_it() {
    let folder = Folder::new(&["k=2/f.pq"]);
    folder.write("k=1/f.pq", "id:Int64 k:Int32");
    let table = folder.open("");
    assert_eq!(columns(&table), ["id:Int64", "k:Int32"]);
    assert_eq!(sources(&table, 1), ["#1", "2"]);
    assert_eq!(plan(&table, &Condition::Test(1, Test::In(vec![Value::Int(9)])), &Arc::default()).len(), 2);

    folder.write("k=x/f.pq", "id:Int64");
    let error = bind(&*all(&folder.open(""))[2], 1).unwrap_err().to_string();
    assert!(error.contains("k=x/f.pq': column 'k' is missing"), "{error}");
}

#[test]
fn a_key_that_the_first_file_lacks_comes_from_folders_alone() {
    let folder = Folder::new(&["k=1/f.pq"]);
    folder.write("k=2/f.pq", "id:Int64 k:Int64");
    assert_eq!(sources(&folder.open(""), 1), ["1", "2"]);
}

#[test]
fn later_files_match_the_first_by_name() {
    let folder = Folder::new::<&str>(&[]);
    folder.write("1.pq", "a:Int64 b:Utf8View");
    folder.write("2.pq", "extra:Boolean b:Utf8View a:Int32");
    folder.write("3.pq", "a:Int64");
    let table = folder.open("");
    assert_eq!(columns(&table), ["a:Int64", "b:Utf8View"]);
    assert!(table.schema().fields().iter().all(|field| field.is_nullable()));
    assert_eq!(sources(&table, 0), ["#0", "#2", "#0"]);
    assert_eq!(sources(&table, 1), ["#1", "#1", "NULL"]);
    let Binding::Stored(_, adapter) = bind(&*all(&table)[1], 0).unwrap() else { panic!("a is stored") };
    assert_eq!(adapter.apply(Arc::new(Int32Array::from(vec![1]))).unwrap().data_type(), &DataType::Int64);

    folder.write("3.pq", "a:Float64");
    assert_eq!(
        bind(&*all(&table)[2], 0).unwrap_err().to_string().replace(&folder.path(""), ""),
        "'3.pq': column 'a' is Float64, which does not fit the Int64 that it is in '1.pq'"
    );
}

#[test]
fn only_a_single_file_has_an_exact_size() {
    let folder = Folder::new(&["a.pq", "b.pq"]);
    assert_eq!(folder.open("a.pq").size(&Arc::default()).unwrap(), TableSize { rows: Some(5), exact: true });
    assert_eq!(folder.open("").size(&Arc::default()).unwrap(), TableSize { rows: Some(10), exact: false });
    let mut off = Context::default();
    off.switches.set(Switch::MetadataCounts, false);
    assert!(!folder.open("a.pq").size(&Arc::new(off)).unwrap().exact);
}

#[test]
fn a_stored_column_displaces_the_hidden_one_of_its_name() {
    let folder = Folder::new(&["a.pq"]);
    folder.write("b.pq", "_pos:Int32");
    assert_eq!(folder.open("a.pq").hidden(), [Hidden::File, Hidden::Pos]);
    assert_eq!(folder.open("b.pq").hidden(), [Hidden::File]);
}
