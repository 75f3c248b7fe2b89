//! CSV and JSON files as tables, and the functions that take their options.

use std::sync::Arc;

use nilas::ErrorKind::{Damaged, Invalid};
use nilas::Options;
use nilas::arrow::array::StringArray;

use super::Sql;
use crate::support::{Folder, layout, longs};

fn write(folder: &Folder, name: &str, text: &str) -> String {
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    path.to_str().unwrap().to_owned()
}

#[test]
fn text_files_join_other_tables() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    let orders = folder.write("orders.parquet", &[("id", longs([1, 2, 2]))], layout(10, 10));
    let prices = write(&folder, "Prices.CSV", "Price list\n\nID;Price\n1;1,5\n2;2,25\n");
    let tags = write(&folder, "tags.jsonl", "{\"id\":1,\"at\":{\"city\":\"Köln\"}}\n{\"id\":2}\n");
    sql.register("prices", &prices).unwrap();
    let from = format!("'{}' JOIN prices USING (id) JOIN '{tags}' USING (id)", orders.display());
    sql.rows(&format!("SELECT at.city, sum(price) FROM {from} GROUP BY 1 ORDER BY 2"), "Köln|1.5 NULL|4.5");
    let notices = sql.session.take_notices();
    assert!(
        matches!(&notices[..], [notice] if notice.contains("Prices.CSV") && notice.contains("title")),
        "{notices:?}"
    );
    let wrapped = write(&folder, "wrapped.json", r#"{"data": [{"n": 1}, {"n": 2}]}"#);
    sql.rows(&format!("SELECT r.n FROM (SELECT unnest(data) AS r FROM '{wrapped}')"), "1 2");
}

#[test]
fn a_folder_is_typed_anew_when_a_file_joins_it() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    write(&folder, "year=2023/a.csv", "code\n7\n");
    let root = folder.path().to_str().unwrap();
    sql.register("t", root).unwrap();
    sql.rows("SELECT code + 1, year FROM t", "8|2023");
    write(&folder, "year=2024/b.tsv", "note\tcode\nx\t007\n");
    sql.gives("SELECT *, _pos FROM t ORDER BY year", "code|note|year|_pos 7|NULL|2023|0 007|x|2024|0");
    sql.rows(&format!("SELECT count(*) FROM '{root}/*/*.csv'"), "1");
}

#[test]
fn an_option_settles_what_an_error_points_out() {
    let (folder, sql) = (Folder::new(), Sql::new(""));
    let path = write(&folder, "days.csv", "id,day\n1,01/02/2024\n2,-\n");
    let read = |options: &str| format!("read_csv('{path}', null_text => ['-', '?']{options})");
    sql.rows(&format!("SELECT sum(read_csv.id) FROM {}", read("")), "3");
    sql.fails(&format!("SELECT day FROM {}", read("")), Invalid, "date_order => 'dmy'");
    let (dmy, mdy) = (read(", date_order => 'dmy'"), read(", DATE_ORDER := 'MDY'"));
    sql.script(&format!("CREATE VIEW v AS SELECT a.day, b.d, a._pos AS p FROM {dmy} a JOIN {mdy} b(id, d) USING (id)"));
    sql.rows("FROM v ORDER BY p", "2024-02-01|2024-01-02|0 NULL|NULL|1");

    let other = write(&folder, "it's.log", "{\"n\": 1.50}");
    let by_parameter = sql.run_with("FROM read_json(?, all_text => true)", &[Arc::new(StringArray::from(vec![other]))]);
    assert_eq!(by_parameter.unwrap(), ["n", "1.50"]);
    sql.fails(&format!("FROM read_json('{path}')"), Damaged, "line 1");
}

#[test]
fn a_wrong_call_is_explained() {
    let sql = Sql::new("");
    for call in ["read_csv()", "read_csv(1)", "read_csv('a', 'b')", "read_csv('a', header = true)", "read_json(*)"] {
        sql.fails(&format!("FROM {call}"), Invalid, "takes a path and then named options");
    }
    sql.fails("FROM read_csv('a', sep => ';')", Invalid, "no option 'sep'");
    sql.fails("FROM read_csv('a', skip => 1, Skip => 2)", Invalid, "given twice");
    sql.fails("FROM read_csv('a', skip => 1 + 1)", Invalid, "takes a literal");
}

#[test]
fn a_guest_reads_only_what_its_host_has_named() {
    let (folder, host) = (Folder::new(), Sql::new(""));
    let path = write(&folder, "t.csv", "n\n1\n");
    host.script(&format!("CREATE VIEW v AS FROM read_csv('{path}')"));
    let guest = host.guest(true);
    guest.rows("FROM v", "1");
    for from in [format!("read_csv('{path}')"), format!("v, read_csv('{path}')"), format!("read_json('{path}')")] {
        assert!(guest.run(&format!("FROM {from}")).unwrap_err().to_string().contains("cannot name a path"));
    }
}

#[test]
fn a_file_larger_than_the_memory_limit_is_scanned() {
    let (folder, sql) = (Folder::new(), Sql::with(Options::default().memory_limit(6 << 20), ""));
    let rows: String = (0..10_000).map(|row| format!("{row},\"{}\"\n", "x".repeat(1000))).collect();
    let path = write(&folder, "t.csv", &format!("n,note\n{rows}"));
    sql.rows(&format!("SELECT count(*), sum(n), max(n - _pos) FROM '{path}' WHERE n % 2 = 1"), "5000|25000000|0");
}
