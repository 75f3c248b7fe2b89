"""Eight processes write one table at once. What they are told is what happened, as if they had taken turns."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from table_audit import audit, check_no_strays
from table_support import EFFORT, tuples

WRITERS = 8
ACCOUNTS = 4
ROUNDS = EFFORT


def run_all(lake, script):
    """Runs the statements, and returns those that were acknowledged. Only a conflict may refuse one."""
    acknowledged = []
    while script:
        done = lake.run(";\n".join(script), "jsonl")
        count = done.stdout.count("\n")
        assert count == len(script) if done.returncode == 0 else "another writer" in done.stderr, done.stderr
        acknowledged += script[:count]
        script = script[count + 1 :]
    return acknowledged


def race(lake, scripts):
    with ThreadPoolExecutor(WRITERS) as pool:
        return [sql for done in pool.map(lambda script: run_all(lake, script), scripts) for sql in done]


@pytest.mark.parametrize(("version", "mode"), [(2, "merge-on-read"), (3, "merge-on-read"), (2, "copy-on-write")])
def test_no_commit_is_lost_and_every_snapshot_balances(lake, duck, version, mode):
    lake.output(f"""CREATE TABLE t WITH ('format-version' = '{version}', 'write.update.mode' = '{mode}')
        AS SELECT value AS id, 0 AS cents FROM range({ACCOUNTS})""")
    effects, scripts = {"OPTIMIZE t": {}}, []
    for writer in range(WRITERS):
        scripts.append([])
        for n in range(writer + 1, WRITERS * ROUNDS + 1, WRITERS):
            # Each amount is a different number, so a balance shows which transfers it had.
            payer, payee, cents = n % ACCOUNTS, (n + 1) % ACCOUNTS, n * n
            transfer = f"""UPDATE t SET cents = cents + CASE id WHEN {payer} THEN -{cents} ELSE {cents} END
                WHERE id IN ({payer}, {payee})"""
            insert = f"INSERT INTO t VALUES ({100 * n}, {n}), ({100 * n + 1}, -{n})"
            effects |= {transfer: {payer: -cents, payee: cents}, insert: {100 * n: n, 100 * n + 1: -n}}
            turn = [transfer, insert, "OPTIMIZE t"]
            scripts[-1] += turn[writer % 3 :] + turn[: writer % 3]
    acknowledged = race(lake, scripts)

    balances = dict.fromkeys(range(ACCOUNTS), 0)
    for sql in acknowledged:
        for account, cents in effects[sql].items():
            balances[account] = balances.get(account, 0) + cents
    assert sum(sql.startswith("INSERT") for sql in acknowledged) == WRITERS * ROUNDS
    assert sum(sql.startswith("UPDATE") for sql in acknowledged) > 1
    table = lake.table()
    for rows in (lake.rows("FROM t"), tuples(table.scan().to_arrow()), tuples(lake.by_duckdb(duck))):
        assert sorted(rows) == sorted(balances.items())
    query = "SELECT sum(cents), count(*) - count(DISTINCT id) FROM t VERSION AS OF {};"
    totals = lake.results("".join(query.format(snapshot.snapshot_id) for snapshot in table.snapshots()))
    assert totals == [[(0, 0)]] * len(table.snapshots())
    audit(table)
    check_no_strays(lake, table)


def test_writers_that_merge_one_new_key_insert_it_once(lake):
    lake.output("CREATE TABLE t (id INT, visits INT)")
    merge = """MERGE INTO t USING (SELECT 7 AS id) s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET visits = visits + 1 WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1)"""
    acknowledged = race(lake, [[merge]] * WRITERS)
    assert lake.rows("FROM t") == [(7, len(acknowledged))]


def test_writers_that_create_one_warehouse_and_table_share_them(lake):
    with ThreadPoolExecutor(WRITERS) as pool:
        script = "CREATE TABLE IF NOT EXISTS t (id INT); INSERT INTO t VALUES ({})"
        list(pool.map(lake.output, map(script.format, range(WRITERS))))
    assert lake.rows("FROM t ORDER BY id") == [(writer,) for writer in range(WRITERS)]
    check_no_strays(lake, lake.table())
