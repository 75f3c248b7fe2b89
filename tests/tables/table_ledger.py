"""Statements whose every effect is known, for the tests that interrupt them. Each prints one line of JSON."""

from table_audit import reachable

ROWS = 3_000
# Text that does not compress, so that a data file is larger than the metadata that lists it.
NOTE = "md5(CAST(value AS STRING))"


def create(lake, version):
    """Makes the table `t`, and returns its state: the amount under each id."""
    lake.output(f"""CREATE TABLE t (id BIGINT NOT NULL, amount BIGINT, note STRING) PARTITIONED BY (bucket(3, id))
        WITH ('format-version' = '{version}'); INSERT INTO t SELECT value, 0, {NOTE} FROM range({ROWS})""")
    return dict.fromkeys(range(ROWS), 0)


def statements(state, n):
    """Each kind of write, with the state after it. `n` is a number that no earlier statement had."""
    new, chosen = range(n * ROWS, n * ROWS + ROWS // 10), f"id % 11 = {n % 11}"
    hit = {key for key in state if key % 11 == n % 11}
    source = f"SELECT value AS id, {n} AS amount, {NOTE} AS note FROM range({new.start}, {new.stop})"
    upsert = f"""MERGE INTO t USING ({source} UNION ALL SELECT id, {n}, note FROM t WHERE {chosen}) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"""
    return {
        "insert": (f"INSERT INTO t {source}", state | dict.fromkeys(new, n)),
        "delete": (f"DELETE FROM t WHERE {chosen}", {key: state[key] for key in state.keys() - hit}),
        "update": (f"UPDATE t SET amount = amount + {n} WHERE {chosen}", state | {key: state[key] + n for key in hit}),
        "merge": (upsert, state | dict.fromkeys([*new, *hit], n)),
        "overwrite": (
            f"INSERT OVERWRITE t SELECT value, {n}, {NOTE} FROM range({ROWS})",
            dict.fromkeys(range(ROWS), n),
        ),
        "optimize": ("OPTIMIZE t", state),
        "sort": ("OPTIMIZE t ORDER BY amount", state),
        "expire": ("CALL expire_snapshots('t', TIMESTAMP '2200-01-01 00:00:00', 2)", state),
    }


def read(lake):
    """The state as nilas reads it. Every note must be intact, and every file of every snapshot there."""
    rows = lake.rows("SELECT id, amount, note = md5(CAST(id AS STRING)) FROM t")
    assert all(intact for _, _, intact in rows)
    assert all(path.exists() for path in reachable(lake.table()))
    state = {key: amount for key, amount, _ in rows}
    assert len(state) == len(rows)
    return state
