"""Who may call a worker, what it may read, and what it is never told."""

import shutil
import socket
import subprocess
import threading
from pathlib import Path

import grpc
import numpy as np
import pytest
import trustme
from cluster_support import ROOT, storage_flags, upload

import iceberg_files
import workloads
from iceberg_table import Table
from seaweed import KEY_ID, SECRET
from serving import PATIENCE_S, Relay, Server, environment
from workers import FORCED, Coordinator

OUTSIDE = "not below any of the worker's --allow prefixes"
SUM = "SELECT k % 2, sum(id) FROM f GROUP BY 1 ORDER BY 1"


def test_a_worker_reads_only_below_its_folders(binary, start, alone, lake, tmp_path):
    for folder in ("lake", "lake2"):
        (tmp_path / folder).mkdir()
        shutil.copy(lake / "d.parquet", tmp_path / folder)
    (tmp_path / "lake/link.parquet").symlink_to(tmp_path / "lake2/d.parquet")
    (tmp_path / "lake/linked").symlink_to(tmp_path / "lake2")
    (tmp_path / "alias").symlink_to(tmp_path / "lake")
    worker = start("--allow", tmp_path / "alias")
    cluster = Coordinator(binary).on([worker])
    for path in ("lake/d.parquet", "alias/d.parquet", "lake2/../lake/d.parquet"):
        assert cluster.rows(f"SELECT count(k) FROM '{tmp_path}/{path}'") == [("59",)]
    for path in ("lake2/d.parquet", "lake/../lake2/d.parquet", "lake/link.parquet", "lake/linked/d.parquet"):
        error = cluster.error(f"SELECT count(k) FROM '{tmp_path}/{path}'")
        assert OUTSIDE in error
        assert f"worker {worker.address}" in error


def test_a_worker_reads_only_below_its_urls(binary, start, seaweed, proxy, alone, lake):
    urls = [upload(seaweed, lake / "d.parquet", Path(f"fence/{key}/d.parquet")) for key in ("lake", "lake2")]
    worker = start("--allow=s3://data/fence/lake", "--allow=s3://dat", *storage_flags(seaweed, proxy.endpoint))
    cluster = Coordinator(binary).using(*storage_flags(seaweed)).on([worker])
    assert OUTSIDE in cluster.error(f"SELECT count(k) FROM '{urls[1]}'")
    assert OUTSIDE in cluster.error(f"SELECT count(k) FROM '{lake}/d.parquet'")
    assert not proxy.requests
    assert cluster.rows(f"SELECT count(k) FROM '{urls[0].replace('s3:', 's3a:')}'") == [("59",)]


@pytest.mark.parametrize("kind", ["data", "positions", "vector", "equality", "manifest", "list", "metadata"])
def test_every_file_of_an_iceberg_table_must_be_inside(binary, start, tmp_path, kind):
    table = Table(tmp_path / "lake/t", workloads.ORDERS, version=3 if kind == "vector" else 2)
    rows = workloads.orders(np.random.default_rng(1), np.arange(100))
    table.commit([data := iceberg_files.data(table, rows)])
    if kind == "vector":
        table.commit(deletes := iceberg_files.deletion_vectors(table, [(data, np.arange(10))]))
    elif kind == "equality":
        table.commit(deletes := [iceberg_files.equality_deletes(table, rows.select(["id"]).slice(0, 10))])
    else:
        table.commit(deletes := [iceberg_files.position_deletes(table, data, np.arange(10))])
    table.publish()
    avro = set(table.root.glob("metadata/*.avro"))
    lists = {file for file in avro if b"manifest_path" in file.read_bytes()}
    named = {"manifest": avro - lists, "list": lists, "metadata": set(table.root.glob("metadata/*.json"))}
    moved = named.get(kind) or {table.root / "data" / Path((data if kind == "data" else deletes[0])["file_path"]).name}

    cluster, sql = (
        Coordinator(binary).on([start("--allow", tmp_path / "lake")]),
        f"SELECT count(id) FROM '{table.root}'",
    )
    assert cluster.rows(sql) == [("90",)]
    for file in moved:
        file.symlink_to(file.rename(tmp_path / file.name))
    assert Coordinator(binary).rows(sql) == [("90",)]
    assert OUTSIDE in cluster.error(sql)


def test_the_coordinators_secrets_stay_with_it(binary, start, seaweed):
    url = upload(seaweed, ROOT / "examples/orders", Path("cluster/secret"))
    worker = start("--allow", url, f"--storage=s3.endpoint={seaweed.endpoint}", "--storage=s3.region=us-east-1")
    heard = []

    class Listening(Relay):
        def _copy(self, source, sink):
            try:
                while data := source.recv(1 << 16):
                    heard.append(data)
                    sink.sendall(data)
            except OSError:
                pass

    relay = Listening(worker.port)
    cluster = Coordinator(binary).using(*storage_flags(seaweed), f"--workers=127.0.0.1:{relay.port}", settings=FORCED)
    sql = f"SELECT sum(cents) FROM '{url}'"
    # It has no credentials of its own.
    error = cluster.error(sql)
    relay.close()
    assert f"worker 127.0.0.1:{relay.port}: cannot read" in error
    assert "neither the coordinator's nor those that a catalog vends" in error
    assert url.encode() in b"".join(heard)
    for text in (error, cluster.run(f"EXPLAIN VERBOSE {sql}")[0], b"".join(heard).decode("latin-1")):
        assert SECRET not in text
        assert KEY_ID not in text


def test_a_url_with_a_signature_is_read_by_the_coordinator(binary, workers, seaweed, alone, lake):
    upload(seaweed, lake / "d.parquet", Path("cluster/signed.parquet"))
    url = seaweed.client().generate_presigned_url("get_object", {"Bucket": "data", "Key": "cluster/signed.parquet"})
    report = Coordinator(binary).on(workers).report(f"SELECT sum(k) FROM '{url}'")
    assert "ClusterExec" not in report.text
    assert report.total("rows_returned") == 60


def test_a_file_that_differs_on_the_worker_is_refused(binary, start, seaweed, proxy, alone, lake):
    url = upload(seaweed, lake / "d.parquet", Path("cluster/changing.parquet"))
    worker = start("--allow", url, *storage_flags(seaweed, proxy.endpoint))

    def replace(_):
        upload(seaweed, lake / "f/part=0/0.parquet", Path("cluster/changing.parquet"))

    proxy.fault = replace
    cluster = Coordinator(binary).using(*storage_flags(seaweed)).on([worker])
    assert "but the coordinator found" in cluster.error(f"SELECT count(k) FROM '{url}'")


def test_the_token(alone, start, lake, tmp_path):
    (file := tmp_path / "token").write_text("s3cret-token\n")
    workers = [start("--allow", lake, "--token-file", file), start("--allow", lake, NILAS_WORKER_TOKEN="s3cret-token")]
    cluster = alone.on(workers)
    assert cluster.using("--worker-token-file", file).rows(SUM) == alone.rows(SUM)
    assert cluster.using(NILAS_WORKER_TOKEN="s3cret-token").rows(SUM) == alone.rows(SUM)
    assert "it needs a token" in cluster.error(SUM)
    error = cluster.using(NILAS_WORKER_TOKEN="s3cret-tokem").error(SUM)
    assert "the token is wrong" in error
    assert "s3cret" not in error + "".join(workers[0].lines)


def call(worker, method, **headers):
    with grpc.insecure_channel(worker.address) as channel, pytest.raises(grpc.RpcError) as refusal:
        metadata = [(name.replace("_", "-"), value) for name, value in headers.items()]
        channel.unary_unary(f"/worker.WorkerService/{method}")(b"", metadata=metadata, timeout=PATIENCE_S)
    return refusal.value


@pytest.mark.parametrize("method", ["GetWorkerInfo", "CoordinatorChannel", "ExecuteTask"])
def test_every_call_needs_the_token_and_the_same_version(start, lake, method):
    worker = start("--allow", lake, NILAS_WORKER_TOKEN="token")
    assert call(worker, method, nilas_version="0.0.0").code() == grpc.StatusCode.UNAUTHENTICATED
    assert call(worker, method, authorization="Bearer token").code() == grpc.StatusCode.FAILED_PRECONDITION
    assert (
        "the coordinator's is 0.0.0"
        in call(worker, method, authorization="Bearer token", nilas_version="0.0.0").details()
    )


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Protobuf, from each field's number and its integer or bytes."""
    return b"".join(
        varint(tag << 3) + varint(value)
        if isinstance(value, int)
        else varint(tag << 3 | 2) + varint(len(value)) + value
        for tag, value in fields
    )


def test_datafusions_own_scans_reach_no_file(binary, start, lake, tmp_path):
    """No coordinator sends one, but a worker can decode them."""
    (file := tmp_path / "outside.json").write_text('{"n": 1}\n')
    files = message((1, message((1, bytes(file)), (2, file.stat().st_size))))
    schema = message((1, message((1, b"n"), (2, message((10, b""))), (3, 1))))
    json_scan = message((31, message((1, message((1, files), (2, schema), (6, b""), (8, b"file:///"), (11, b""))))))
    worker, key, over = start("--allow", lake), message((1, bytes(16))), threading.Event()
    version = subprocess.run([binary, "--version"], capture_output=True, text=True, check=True).stdout.split()[1]
    options = {"metadata": [("nilas-version", version)], "timeout": PATIENCE_S}

    def plan():
        yield message((1, message((1, key), (2, 1), (3, json_scan), (5, f"http://{worker.address}".encode()))))
        over.wait(PATIENCE_S)

    with grpc.insecure_channel(worker.address) as channel:
        answers = channel.stream_stream("/worker.WorkerService/CoordinatorChannel")(plan(), **options)
        try:
            next(answers)
            rows = channel.unary_stream("/worker.WorkerService/ExecuteTask")(
                message((1, key), (3, 1), (6, b"")), **options
            )
            with pytest.raises(grpc.RpcError) as refusal:
                list(rows)
        finally:
            over.set()
    assert "No suitable object store" in str(refusal.value.trailing_metadata())


def test_a_server_is_not_a_worker(binary, alone):
    with Server(binary) as server:
        cluster = alone.using(f"--workers=127.0.0.1:{server.port}", settings=FORCED)
        assert "it is not a nilas worker" in cluster.error(SUM)


def test_tls(alone, start, lake, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(trusted := tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(other := tmp_path / "other.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    workers = [start("--allow", lake, "--tls-cert", own, "--tls-key", own, "--worker-ca", trusted) for _ in range(2)]
    cluster = alone.using("--workers", ",".join(f"https://{worker.address}" for worker in workers), settings=FORCED)
    assert cluster.using("--worker-ca", trusted).rows(SUM) == alone.rows(SUM)
    assert cluster.using("--worker-ca", trusted).report(SUM).total("bytes_shuffled") > 0
    assert "certificate" in cluster.using("--worker-ca", other).error(SUM)
    assert "name the worker https://" in alone.on(workers).using("--worker-ca", trusted).error(SUM)
    assert "no worker can be reached" in alone.on(workers).error(SUM)


def test_workers_that_cannot_reach_each_other_fail_clearly(alone, start, lake):
    workers = [start("--allow", lake, NILAS_WORKER_TOKEN="token"), start("--allow", lake)]
    error = alone.on(workers).using(NILAS_WORKER_TOKEN="token").error(SUM)
    assert f"worker {workers[0].address}: it needs a token" in error


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("worker --listen 127.0.0.1:0", 2, "--allow"),
        ("worker --listen 0.0.0.0:0 --allow .", 1, "needs a token"),
        ("worker --listen 127.0.0.1:0 --allow missing", 1, "cannot allow 'missing'"),
        ("worker --listen 127.0.0.1:0 --allow s3://", 1, "names no bucket"),
        ("worker --listen 127.0.0.1:0 --allow http://127.0.0.1/", 1, "do not read from the web"),
        ("worker --listen 127.0.0.1:{taken} --allow .", 1, "cannot listen"),
        ("--workers 127.0.0.1 -c FROM", 1, "HOST:PORT"),
        ("--workers user:hunter2@127.0.0.1:{taken} -c FROM", 1, "HOST:PORT"),
        ("--workers 127.0.0.1:{taken},127.0.0.1:{taken} -c FROM", 1, "named twice"),
    ],
)
def test_bad_flags(binary, tmp_path, flags, status, message):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [binary, *flags.format(taken=taken.getsockname()[1]).split()]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment(), capture_output=True, text=True, timeout=PATIENCE_S
        )
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr
    assert "hunter2" not in done.stderr
