"""What the tests of catalogs share: tables that PyIceberg writes, certificates, and a PostgreSQL server."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg2
import pyarrow as pa

from seaweed import HOST, free_ports

PASSWORD = "p@ss/w:rd ?'7c1e"
START_TIMEOUT_S = 120

# What `fill` leaves in sales.orders.
ORDERS = [["1", "10"], ["3", "30"], ["4", "40"]]
SELECT_ORDERS = "SELECT * FROM prod.sales.orders ORDER BY id"


def write(catalog, name, /, **columns):
    rows = pa.table(columns)
    table = catalog.create_table(name, rows.schema)
    table.append(rows)
    return table


def fill(catalog):
    """Gives a PyIceberg catalog two namespaces, and a table with three commits among others with one."""
    catalog.create_namespace("sales")
    catalog.create_namespace("empty")
    orders = write(catalog, "sales.orders", id=[1, 2, 3], cents=[10, 20, 30])
    orders.append(pa.table({"id": [4], "cents": [40]}))
    orders.delete("id = 2")
    write(catalog, "sales.customers", id=[1, 4], name=["Ann", "Bo"])
    write(catalog, "sales.unused", id=[0])


def make_certificates(folder):
    """Writes NAME.crt and NAME.key for `ca`, for a `server` at 127.0.0.1 and a `client` under it, and for `other`."""
    for name, subject, extensions in [
        ("ca", "ca", []),
        ("other", "other", []),
        ("server", "server", ["basicConstraints=CA:FALSE", f"subjectAltName=IP:{HOST}"]),
        ("client", "certified", ["basicConstraints=CA:FALSE"]),
    ]:
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-subj", f"/CN={subject}", "-keyout", f"{name}.key", "-out", f"{name}.crt"]
        command += [word for extension in extensions for word in ("-addext", extension)]
        command += ["-CA", "ca.crt", "-CAkey", "ca.key"] if extensions else []
        subprocess.run(command, cwd=folder, check=True, capture_output=True)


@dataclass(frozen=True)
class Postgres:
    """A running server. Its socket is in `folder`."""

    folder: Path
    port: int

    def execute(self, sql, parameters=None, database="postgres"):
        connection = psycopg2.connect(host=self.folder, port=self.port, user="postgres", dbname=database)
        try:
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql, parameters)
            return cursor.fetchall() if cursor.description else None
        finally:
            connection.close()


ACCESS_RULES = f"""
local all postgres trust
local all all scram-sha-256
hostssl all certified {HOST}/32 cert
hostssl all encrypted {HOST}/32 scram-sha-256
hostnossl all plain {HOST}/32 scram-sha-256
host all ann {HOST}/32 scram-sha-256
"""


@contextmanager
def running_postgres(certificates):
    """A server with TLS, and the users of `ACCESS_RULES`."""
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = Path(initdb).resolve().parent
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    owner = pwd.getpwnam("nobody") if os.getuid() == 0 else None
    as_owner = {"user": owner.pw_uid, "group": owner.pw_gid, "extra_groups": []} if owner else {}
    with tempfile.TemporaryDirectory(prefix="nilas-postgres-") as name:
        folder = Path(name)
        for file in ("ca.crt", "server.crt", "server.key"):
            shutil.copy(certificates / file, folder)
        for path in [folder, *folder.iterdir()] if owner else []:
            os.chown(path, owner.pw_uid, owner.pw_gid)
        data, log, server = folder / "data", folder / "log", Postgres(folder, *free_ports(1))
        create = [programs / "initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-U", "postgres", data]
        subprocess.run(create, cwd=folder, check=True, capture_output=True, **as_owner)
        (data / "pg_hba.conf").write_text(ACCESS_RULES)
        command = [programs / "postgres", "-D", data, "-h", HOST, "-p", str(server.port), "-k", folder, "-F", "-l"]
        command += ["--ssl_ca_file=../ca.crt", "--ssl_cert_file=../server.crt", "--ssl_key_file=../server.key"]
        with log.open("w") as out, subprocess.Popen(command, cwd=folder, stdout=out, stderr=out, **as_owner) as process:
            try:
                wait_until_ready(server, process, log)
                for user in ("ann", "certified", "encrypted", "plain"):
                    server.execute(f"CREATE ROLE {user} LOGIN SUPERUSER PASSWORD %s", [PASSWORD])
                yield server
            finally:
                process.send_signal(signal.SIGQUIT)


def wait_until_ready(server, process, log):
    deadline = time.monotonic() + START_TIMEOUT_S
    while process.poll() is None and time.monotonic() < deadline:
        try:
            server.execute("SELECT 1")
            return
        except psycopg2.OperationalError:
            time.sleep(0.05)
    raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()[-2000:]}")
