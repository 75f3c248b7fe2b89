//! The limits that docs/sql.md states. Each shape runs at its limit on a 2 MB stack, and is refused beyond it.

use nilas::ErrorKind::Invalid;

use super::Sql;

const FAR_BEYOND: usize = 20_000;

fn on_a_small_stack(test: impl FnOnce(Sql) + Send + 'static) {
    let run = move || test(Sql::new("CREATE TABLE t AS SELECT 1 AS n"));
    std::thread::Builder::new().stack_size(2 << 20).spawn(run).unwrap().join().unwrap();
}

/// `shape(limit)` gives `expected` and can be explained; anything larger fails with `words`.
fn holds(limit: usize, expected: &'static str, words: &'static str, shape: fn(usize) -> String) {
    on_a_small_stack(move |sql| {
        assert_eq!(sql.lines(&shape(limit))[1..].join(" "), expected);
        assert!(sql.lines(&format!("EXPLAIN {}", shape(limit))).len() > 1);
        sql.fails(&shape(limit + 1), Invalid, words);
        for size in [1_900, FAR_BEYOND] {
            sql.fails(&shape(size), Invalid, "the limit is");
        }
    });
}

fn chain(count: usize, link: impl Fn(usize) -> String) -> String {
    (0..count).map(link).collect()
}

#[test]
fn sums() {
    holds(251, "252", "a depth of 256", |count| format!("SELECT n{} FROM t", " + n".repeat(count)));
}

#[test]
fn disjunctions() {
    holds(250, "1", "a depth of 256", |count| {
        format!("SELECT n FROM t WHERE n > 5{}", chain(count, |i| format!(" OR n < {i}")))
    });
}

#[test]
fn casts() {
    holds(251, "1", "a depth of 256", |count| {
        format!("SELECT n{} FROM t", chain(count, |i| ["::text", "::int"][i % 2].into()))
    });
}

#[test]
fn unions() {
    holds(251, "1", "a depth of 256", |count| format!("SELECT n FROM t{}", " UNION SELECT n FROM t".repeat(count)));
}

#[test]
fn exceptions() {
    holds(62, "1", "a depth of 256", |count| format!("SELECT n FROM t{}", " EXCEPT SELECT 2".repeat(count)));
}

#[test]
fn joins() {
    holds(62, "1", "a depth of 256", |count| {
        format!("SELECT n FROM t{}", chain(count, |i| format!(" JOIN t t{i} USING (n)")))
    });
}

#[test]
fn with_queries() {
    holds(41, "42", "a depth of 256", |count| {
        let steps = chain(count, |i| format!(", q{} AS (SELECT max(n) AS n FROM q{i})", i + 1));
        format!("WITH q0 AS (SELECT 42 AS n){steps} SELECT n FROM q{count}")
    });
}

#[test]
fn brackets() {
    holds(32, "1", "32 levels", |count| format!("SELECT {}n{} FROM t", "abs(".repeat(count), ")".repeat(count)));
}

#[test]
fn cases() {
    holds(32, "1", "32 levels", |count| {
        format!("SELECT {}n{} FROM t", "CASE WHEN n > 0 THEN ".repeat(count), " END".repeat(count))
    });
}

#[test]
fn subqueries() {
    holds(32, "1", "32 levels", |count| format!("{}FROM t{}", "FROM (".repeat(count), ")".repeat(count)));
}

#[test]
fn expressions_that_double_the_work_of_planning() {
    holds(8, "1", "the limit is 8", |count| format!("{}SELECT 1{}", "SELECT (".repeat(count), ")".repeat(count)));
    holds(8, "1", "the limit is 8", |count| {
        format!("{}FROM t{}", "SELECT n FROM t WHERE n IN (".repeat(count), ")".repeat(count))
    });
    holds(8, "1", "the limit is 8", |count| {
        format!("SELECT {}nullif(n, 0){} FROM t", "coalesce(".repeat(count), ", 2)".repeat(count))
    });
}

#[test]
fn a_mistake_deep_in_special_forms_does_not_make_the_parser_retry_for_ever() {
    on_a_small_stack(|sql| {
        for opening in ["CAST(", "ARRAY[", "position(", "NOT (", "INTERVAL "] {
            sql.fails(&format!("SELECT {}1 +", opening.repeat(31)), Invalid, "syntax error");
        }
    });
}

#[test]
fn statements_on_both_sides_of_the_size_that_is_planned_on_the_callers_stack() {
    on_a_small_stack(|sql| {
        for count in 1..=30 {
            sql.gives(&format!("SELECT n{} AS s FROM t", "::int".repeat(count)), "s 1");
            sql.gives(&format!("SELECT {}0 * n AS s FROM t", "- ".repeat(count)), "s 0");
            sql.gives(&format!("SELECT {}n{} AS s FROM t", "abs(".repeat(count), ")".repeat(count)), "s 1");
            sql.gives(&format!("{}FROM t{}", "FROM (".repeat(count), ")".repeat(count)), "n 1");
        }
    });
}

#[test]
fn other_deep_shapes_are_refused() {
    on_a_small_stack(|sql| {
        for count in [300, 1_900, 100_000] {
            for statement in [
                format!("SELECT 1{}", "+1".repeat(count)),
                format!("SELECT 1{} oops oops", " OR 1".repeat(count)),
                format!("SELECT {}true", "NOT ".repeat(count)),
                format!("SELECT {}1", "- ".repeat(count)),
                format!("SELECT 1{}", " IS NULL".repeat(count)),
                format!("SELECT n{} FROM t", "[1]".repeat(count)),
                format!("SELECT n{} FROM t", ".a".repeat(count)),
                format!("SELECT 1::int{}", "[]".repeat(count)),
                format!("SELECT 1::{}int", "struct<a int, b ".repeat(count)),
                format!("SELECT {}1", "INTERVAL ".repeat(count)),
                format!("{}SELECT 1", "EXPLAIN ".repeat(count)),
                format!("SELECT 1 FROM t{}", chain(count, |i| format!(",t t{i}"))),
                format!("SELECT 1 FROM t{}", " JOIN t".repeat(count)),
                format!("SELECT arrow_cast(1, '{}')", "List(".repeat(count)),
                format!("SET a = 1{}", "+1".repeat(count)),
                format!("CREATE TABLE u (a INT DEFAULT 1{})", "+1".repeat(count)),
            ] {
                let error = sql.run(&statement).expect_err(&statement[..40]);
                assert_ne!(error.kind(), nilas::ErrorKind::Internal, "{statement:.40}: {error}");
            }
        }
    });
}

#[test]
fn explains_within_each_other_are_refused_whatever_their_options() {
    on_a_small_stack(|sql| {
        for explain in ["EXPLAIN FORMAT indent ", "EXPLAIN FORMAT 'tree' ", "EXPLAIN (FORMAT indent) "] {
            for (before, count) in [("", 34), ("", 40_000), ("SELECT 1; ", 40_000)] {
                sql.fails(&format!("{before}{}SELECT 1", explain.repeat(count)), Invalid, "32 levels");
            }
        }
    });
}

#[test]
fn lists_are_bounded_by_length_alone() {
    on_a_small_stack(|sql| {
        sql.gives(&format!("SELECT n FROM t WHERE n IN (0{})", chain(5_000, |i| format!(", -{i}, 1"))), "n 1");
        sql.gives(
            &format!("SELECT CASE {} END AS c FROM t", chain(2_500, |i| format!("WHEN n = {i} THEN {i} "))),
            "c 1",
        );
        let padded = |bytes: usize| format!("SELECT 1 AS n{}", " ".repeat(bytes - "SELECT 1 AS n".len()));
        sql.gives(&padded(1 << 20), "n 1");
        sql.fails(&padded((1 << 20) + 1), Invalid, "the limit is 1048576 bytes");
    });
}

#[test]
fn queries_that_double_at_each_step_are_refused() {
    on_a_small_stack(|sql| {
        let steps = chain(30, |i| format!(", q{} AS (SELECT n FROM q{i} UNION ALL SELECT n FROM q{i})", i + 1));
        sql.fails(&format!("WITH q0 AS (FROM t){steps} FROM q30"), Invalid, "the limit is 2000");
    });
}

#[test]
fn views_nest_to_the_limit_and_never_in_a_circle() {
    on_a_small_stack(|sql| {
        sql.script("CREATE VIEW v0 AS FROM t");
        sql.script(&chain(31, |i| format!("CREATE VIEW v{} AS FROM v{i};", i + 1)));
        sql.gives("FROM v31", "n 1");
        sql.fails("FROM (FROM v31)", Invalid, "32 levels");
        sql.fails("CREATE OR REPLACE VIEW v0 AS FROM v2", Invalid, "view 'v0' refers to itself");
    });
}
