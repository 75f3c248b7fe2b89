"""Runs `nilas serve` on a loopback port of its choosing, and reaches it through ADBC, JDBC or a relay."""

import contextlib
import json
import os
import socket
import struct
import subprocess
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from adbc_driver_flightsql import dbapi

ROOT = Path(__file__).parent.parent
# Only a hang reaches it, even in a debug build on a busy machine.
PATIENCE_S = 120
# A query that never ends and sends nothing, and one that sends rows for ever.
SILENT = "SELECT max(value % 7) FROM range(1000000000000000)"
ENDLESS = "SELECT value FROM range(1000000000000000)"

Event = dict[str, Any]


def environment(**variables: str) -> dict[str, str]:
    """This process's environment with `variables`, and without secrets, catalogs or cloud metadata of its own."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("NILAS_", "PYICEBERG_"))}
    return kept | {"AWS_EC2_METADATA_DISABLED": "true"} | variables


def connect(port: int, *, tls: bool = False, **options: str) -> dbapi.Connection:
    """An ADBC connection with the driver's `options`."""
    uri = f"{'grpc+tls' if tls else 'grpc'}://127.0.0.1:{port}"
    return dbapi.connect(uri, db_kwargs=options, autocommit=True)


def java(source: Path, *arguments: object) -> list[str]:
    """The command that runs a Java source file with the Flight SQL JDBC driver."""
    jar = subprocess.run([ROOT / "scripts/jdbc-driver"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip()
    options = ["--add-opens=java.base/java.nio=ALL-UNNAMED", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"]
    return ["java", *options, "-cp", jar, str(source), *map(str, arguments)]


class Server:
    """A running server and its log. Leaving the `with` block kills it."""

    SUBCOMMAND = "serve"

    def __init__(self, binary: str, *flags: object, **variables: str) -> None:
        command = [binary, self.SUBCOMMAND, "--listen", "127.0.0.1:0", *map(str, flags)]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment(**variables))
        self.lines: list[str] = []
        self._reader = threading.Thread(target=self.lines.extend, args=(self.process.stderr,), daemon=True)
        self._reader.start()
        self.port: int = self.wait_for(lambda event: event["event"] == "listening")["port"]

    def __enter__(self) -> Self:
        """The server, which already listens."""
        return self

    def __exit__(self, *_: object) -> None:
        """Kills the server."""
        self.process.kill()
        self.wait()

    def wait(self) -> int:
        """The exit status, once the whole log is in."""
        self._reader.join(PATIENCE_S)
        return self.process.wait(PATIENCE_S)

    def events(self) -> list[Event]:
        """The log so far."""
        return [json.loads(line) for line in self.lines[:] if line.startswith("{")]

    def wait_for(self, wanted: Callable[[Event], bool]) -> Event:
        """The first event of the log that is `wanted`."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            open_ = self._reader.is_alive()
            if found := next(filter(wanted, self.events()), None):
                return found
            if not open_ or time.monotonic() > deadline:
                self.process.kill()
                raise RuntimeError(f"the log lacks the event, and ends:\n{''.join(self.lines[-10:])}")
            time.sleep(0.02)

    def resident_bytes(self) -> int:
        """The memory that the server holds now."""
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


class Relay:
    """Forwards connections to a port, and can cut them as a crash of the client would."""

    def __init__(self, target: int) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self.port: int = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, args=(target,), daemon=True).start()

    def _accept(self, target: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.create_connection(("127.0.0.1", target))
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    sink.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    threading.Thread(target=self._copy, args=(source, sink), daemon=True).start()

    @staticmethod
    def _copy(source: socket.socket, sink: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)

    @staticmethod
    def _end(ending: socket.socket) -> None:
        # Closing alone would not wake a thread that waits on it.
        with contextlib.suppress(OSError):
            ending.shutdown(socket.SHUT_RDWR)
        ending.close()

    def cut(self) -> None:
        """Ends the connections that are open. New ones are still forwarded."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            self._end(each)

    def close(self) -> None:
        """Ends all connections, and takes no more."""
        self._end(self._listener)
        self.cut()
