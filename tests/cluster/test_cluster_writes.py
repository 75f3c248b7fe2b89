"""A statement that writes may read on workers, which must see the snapshot and the files that it pinned."""

from workers import Coordinator

STATEMENTS = """
    CREATE TABLE t PARTITIONED BY (p) WITH ('format-version' = '3')
    AS SELECT value AS id, value % 3 AS p FROM range(90);
    INSERT INTO t SELECT id + 100, p FROM t WHERE id < 30;
    ALTER TABLE t CREATE BRANCH b;
    DELETE FROM t WHERE id % 7 = 0;
    UPDATE t.branch_b SET id = -id WHERE id % 14 = 0;
    MERGE INTO t USING t s ON t.id = s.id + 1 WHEN MATCHED THEN UPDATE SET p = s.p WHEN NOT MATCHED THEN INSERT *;
    OPTIMIZE t WHERE p = 1 ORDER BY id DESC;
"""


def test_writes_give_the_rows_of_one_machine(binary, start, tmp_path):
    here, there = (Coordinator(binary).using("--warehouse", tmp_path / name) for name in ("here", "there"))
    (tmp_path / "there").mkdir()
    here.run(STATEMENTS)
    there.on([start(f"--allow={tmp_path}/there") for _ in range(2)]).run(STATEMENTS)
    for sql in ["FROM t ORDER BY id, p", "FROM t VERSION AS OF 'b' ORDER BY id, p"]:
        assert len(here.rows(sql)) > 100
        assert there.rows(sql) == here.rows(sql)
