"""What is asked of a store, and how much of it at once."""

from collections import Counter

import pytest
from storage_support import ids, put

OFF = "SET nilas.read_ahead = false;"
QUERIES = [
    "SELECT count(*) FROM t",
    "SELECT status, count(*), sum(cents) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(*), sum(n) FROM (SELECT id, count(*) AS n FROM t GROUP BY id)",
    "SELECT * FROM t WHERE id BETWEEN 70000 AND 70100 AND status <> 'paid' ORDER BY id",
    "SELECT id, cents FROM t ORDER BY id DESC LIMIT 5",
    "SELECT _deleted, count(*) FROM t GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM t a JOIN t b ON a.id = b.customer WHERE b.status = 'new'",
]


@pytest.fixture(scope="module")
def many(seaweed):
    put(seaweed, {f"many/{id:03}.parquet": ids(id) for id in range(100)})
    return "s3://data/many"


def test_reading_ahead_changes_the_requests_and_not_the_answers(nilas, changed):
    script = ";".join(QUERIES)
    expected = nilas.using(f"--table=t={changed.local}").output(script)
    remote = nilas.using(f"--table=t={changed.url}")
    assert remote.output(script) == expected
    assert remote.output(OFF + script) == expected
    assert remote.using("--memory-limit=24M", "--threads=2").output(script) == expected
    on, off = remote.counters(QUERIES[1]), remote.counters(QUERIES[1], OFF)
    assert on["ranges_read_ahead"] > 0 == off["ranges_read_ahead"]
    assert on["requests"] < off["requests"]


def test_each_small_file_takes_one_request(nilas, proxy, sales):
    nilas.output(f"FROM '{sales.metadata_location}'")
    assert {request.method for request in proxy.requests} == {"GET"}
    assert set(Counter(request.target for request in proxy.requests).values()) == {1}


def test_a_second_query_reads_no_manifest_or_delete_file_again(nilas, proxy, changed):
    nilas.using(f"--table=t={changed.url}").output("SELECT sum(cents) FROM t; SELECT sum(id) FROM t")
    asked = Counter(request.target for request in proxy.requests if request.target.endswith((".avro", ".puffin")))
    assert len(asked) == 45
    assert set(asked.values()) == {1}


def test_files_are_read_at_once_and_returned_in_order(nilas, proxy, many):
    proxy.delay_s = 0.3
    assert nilas.using("--threads=1").rows(f"FROM '{many}'") == [str(id) for id in range(100)]
    assert proxy.most_at_once >= 16


def test_manifests_and_delete_files_are_read_at_once(nilas, proxy, changed):
    most = Counter()

    def note(request):
        kind = request.target.rpartition(".")[2]
        most[kind] = max(most[kind], proxy.under_way)

    proxy.delay_s, proxy.fault = 0.3, note
    # Every data file but one is ruled out by its partition or bounds, or is small, so most of these are delete files.
    counters = nilas.using("--threads=1").counters(f"SELECT * FROM '{changed.url}' WHERE id = 1")
    assert counters["files_read"] < 4 < counters["delete_files_read"]
    assert min(most["avro"], most["parquet"]) >= 10


def test_the_counters_are_what_the_server_sees(nilas, proxy, events):
    counters = nilas.counters(f"SELECT sum(number) FROM '{events.url}'")
    assert 6_400_000 < counters["bytes_fetched"] <= proxy.bytes_sent < 6_400_000 + 400_000
    assert counters["requests"] <= sum("range" in request.headers for request in proxy.requests) <= 6


def test_neighbouring_columns_share_a_request(nilas, events):
    assert nilas.counters(f"SELECT sum(id), max(kind), sum(number) FROM '{events.url}'")["ranges_read_ahead"] == 2


def test_dictionary_pruning_fetches_only_dictionaries(nilas, proxy, events):
    assert nilas.counters(f"SELECT * FROM '{events.url}' WHERE kind = 'order'")["dictionary_pruned"] == 2
    parts = [request for request in proxy.requests if not request.headers.get("range", "=-").count("=-")]
    assert [request.bytes_sent <= 256 for request in parts] == [True, True]


def test_a_limit_stops_early(nilas, proxy, events, many, changed):
    assert len(nilas.rows(f"FROM '{events.url}' LIMIT 10")) == 10
    assert proxy.bytes_sent < events.size / 10
    assert nilas.counters(f"FROM '{many}' LIMIT 2")["files_read"] < 15
    assert nilas.counters(f"FROM '{changed.url}' LIMIT 2")["manifests_read"] < 10


def test_columns_larger_than_the_memory_limit_are_read_in_pieces(nilas, proxy, events):
    sql = f"SELECT sum(number), count(id + number) FROM '{events.url}'"
    assert nilas.using("--memory-limit=12M", "--threads=1").rows(sql) == [f"{events.total},{events.rows}"]
    assert max(request.bytes_sent for request in proxy.requests) <= 512 << 10
    assert len(proxy.requests) < 80
    assert proxy.bytes_sent < events.size * 1.1
