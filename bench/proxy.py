"""A loopback HTTP proxy that records requests, delays them, and makes them fail.

It passes each request on unchanged, so a signature made for the proxy's address holds.
"""

import asyncio
import enum
import re
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

HOST = "127.0.0.1"
BUFFER_BYTES = 1 << 20
BACKLOG = 1024


class Fault(enum.Enum):
    """What can happen to a request in place of its answer."""

    ERROR_500 = enum.auto()
    ERROR_503 = enum.auto()
    # The connection is reset before the server sees the request, or after it has acted on it.
    RESET = enum.auto()
    LOST_ANSWER = enum.auto()
    # The connection closes in the middle of the body.
    SHORT_BODY = enum.auto()
    # Half the body, under a Content-Length that agrees with it.
    SHORTENED_BODY = enum.auto()
    # Nothing is ever answered.
    STALL = enum.auto()


@dataclass
class Request:
    """A request that reached the proxy, and the bytes of the body that answered it."""

    method: str
    target: str
    headers: dict[str, str]
    bytes_sent: int = 0


@dataclass
class Proxy:
    """The settings and the record of a proxy. They may be changed and read while it runs."""

    upstream_port: int
    port: int = 0
    delay_s: float = 0.0
    # Chooses a fault, or a whole HTTP answer of its own, for each request.
    fault: Callable[[Request], Fault | bytes | None] = lambda _: None
    requests: list[Request] = field(default_factory=list)
    under_way: int = 0
    most_at_once: int = 0

    @property
    def endpoint(self) -> str:
        """Its URL."""
        return f"http://{HOST}:{self.port}"

    @property
    def bytes_sent(self) -> int:
        """The bytes of all the bodies that it has sent."""
        return sum(request.bytes_sent for request in self.requests)

    def clear(self) -> None:
        """Forgets the requests so far."""
        self.requests, self.most_at_once = [], 0


def answer(status: str, body: bytes = b"", headers: str = "") -> bytes:
    """An HTTP answer. Each of `headers` ends in CRLF."""
    return f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode() + body


ERRORS = {
    Fault.ERROR_500: answer("500 Internal Server Error", b"<Error><Code>InternalError</Code></Error>"),
    Fault.ERROR_503: answer("503 Service Unavailable", b"<Error><Code>SlowDown</Code></Error>"),
}


async def read_head(reader: asyncio.StreamReader) -> tuple[bytes, list[str], dict[str, str]]:
    """A message's head: as it came, the words of its first line, and its headers by their names in lower case."""
    head = await reader.readuntil(b"\r\n\r\n")
    first, *lines = head.decode("latin-1").split("\r\n")[:-2]
    headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return head, first.split(" "), headers


async def read_body(reader: asyncio.StreamReader, headers: dict[str, str]) -> bytes:
    """A message's body as it came, in chunks if it has them."""
    if headers.get("transfer-encoding") != "chunked":
        return await reader.readexactly(int(headers.get("content-length", 0)))
    parts = []
    while True:
        line = await reader.readline()
        size = int(line, 16)
        parts += [line, await reader.readexactly(size + 2)]
        if size == 0:
            return b"".join(parts)


def reset(writer: asyncio.StreamWriter) -> None:
    """Ends a connection with a TCP reset."""
    writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    writer.transport.abort()


Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(proxy: Proxy, request: Request, message: bytes, client: Streams, server: Streams) -> bool:
    """Answers one request, and says whether the connection goes on."""
    (reader, writer), fault = client, proxy.fault(request)
    if proxy.delay_s:
        await asyncio.sleep(proxy.delay_s)
    if own := fault if isinstance(fault, bytes) else fault and ERRORS.get(fault):
        writer.write(own.partition(b"\r\n\r\n")[0] + b"\r\n\r\n" if request.method == "HEAD" else own)
        return True
    if fault is Fault.STALL:
        await reader.read()
    if fault in (Fault.RESET, Fault.STALL):
        reset(writer)
        return False
    server[1].write(message)
    head, _, headers = await read_head(server[0])
    body = b"" if request.method == "HEAD" else await read_body(server[0], headers)
    if fault is Fault.LOST_ANSWER:
        reset(writer)
        return False
    if fault in (Fault.SHORT_BODY, Fault.SHORTENED_BODY):
        body = body[: len(body) // 2]
    if fault is Fault.SHORTENED_BODY and request.method != "HEAD":
        head = re.sub(rb"(?i)content-length: \d+", b"Content-Length: %d" % len(body), head)
    request.bytes_sent = len(body)
    writer.writelines([head, body] if body else [head])
    await writer.drain()
    return fault not in (Fault.SHORT_BODY, Fault.SHORTENED_BODY) and headers.get("connection") != "close"


async def serve(proxy: Proxy, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Serves one connection, over one of its own to the server."""
    # asyncio leaves Nagle's algorithm on for this socket, which can hold the end of an answer for 40 ms more.
    writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = await asyncio.open_connection(HOST, proxy.upstream_port, limit=BUFFER_BYTES)
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, OSError):
        goes_on = True
        while goes_on:
            head, (method, target, _), headers = await read_head(reader)
            message, request = head + await read_body(reader, headers), Request(method, target, headers)
            proxy.requests.append(request)
            proxy.under_way += 1
            proxy.most_at_once = max(proxy.most_at_once, proxy.under_way)
            try:
                goes_on = await relay(proxy, request, message, (reader, writer), server)
            finally:
                proxy.under_way -= 1
    writer.close()
    server[1].close()


@contextmanager
def running(upstream_port: int) -> Iterator[Proxy]:
    """A proxy for the loopback server at `upstream_port`, on a thread of its own."""
    listener = socket.create_server((HOST, 0), backlog=BACKLOG)
    proxy, stop = Proxy(upstream_port, listener.getsockname()[1]), threading.Event()

    async def main() -> None:
        server = await asyncio.start_server(lambda *ends: serve(proxy, *ends), sock=listener, backlog=BACKLOG)
        await asyncio.to_thread(stop.wait)
        server.close()

    thread = threading.Thread(target=asyncio.run, args=(main(),))
    thread.start()
    try:
        yield proxy
    finally:
        stop.set()
        thread.join()
