"""Stand-ins for servers that cannot run here: a web server, Google Cloud Storage's XML API and Azure's blob service."""

import hashlib
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote
from xml.sax.saxutils import escape

MODIFIED = "Mon, 05 Jan 2026 10:00:00 GMT"
# Small, so that every listing has several pages.
PAGE_ENTRIES = 3


class Handler(BaseHTTPRequestHandler):
    """Passes each request to the server's function, which returns a status, a body and headers."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        path, _, query = self.path.partition("?")
        self.key, self.query = unquote(path).lstrip("/"), dict(parse_qsl(query, keep_blank_values=True))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body, headers = self.server.function(self)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer  # noqa: N815

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """A client may drop a request that it no longer needs."""


@contextmanager
def serving(function):
    """The URL of a loopback server that answers with `function`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.function = function
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def get(request, objects, ranges=True):
    if (body := objects.get(request.key)) is None:
        return 404, b"", {}
    headers = {"ETag": f'"{hashlib.sha1(body).hexdigest()}"', "Last-Modified": MODIFIED}
    if not ranges or not (wanted := re.fullmatch(r"bytes=(\d*)-(\d+)", request.headers.get("Range", ""))):
        return 200, body, headers
    first, last = (int(wanted[1]), int(wanted[2])) if wanted[1] else (max(len(body) - int(wanted[2]), 0), len(body))
    if not (part := body[first : last + 1]):
        return 416, b"", {}
    return 206, part, headers | {"Content-Range": f"bytes {first}-{first + len(part) - 1}/{len(body)}"}


def page(request, objects, marker):
    """A page of a listing, as names with a size or `None` for a folder, and the marker of the next page."""
    bucket, prefix, entries = f"{request.key.strip('/')}/", request.query.get("prefix", ""), {}
    for key, body in objects.items():
        if key.startswith(bucket + prefix):
            name, slash, _ = key[len(bucket + prefix) :].partition("/")
            is_folder = slash and "delimiter" in request.query
            entries[escape(f"{prefix}{name}/" if is_folder else key[len(bucket) :])] = None if is_folder else len(body)
    start = int(request.query.get(marker, 0))
    end = start + PAGE_ENTRIES
    return sorted(entries.items())[start:end], end if end < len(entries) else None


def xml(text):
    return 200, text.encode(), {"ETag": '"written"'}


class Gcs:
    def __init__(self, objects, is_allowed):
        self.objects, self.is_allowed, self.parts = objects, is_allowed, {}

    def __call__(self, request):
        if not self.is_allowed(request):
            return 401, b"<Error><Code>AuthenticationRequired</Code></Error>", {}
        if "list-type" in request.query:
            entries, after = page(request, self.objects, "continuation-token")
            items = [
                f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
                if size is None
                else f"<Contents><Key>{name}</Key><Size>{size}</Size>"
                "<LastModified>2026-01-05T10:00:00Z</LastModified></Contents>"
                for name, size in sorted(entries, key=lambda entry: entry[1] is None)
            ]
            more = f"<NextContinuationToken>{after}</NextContinuationToken>" if after else ""
            return xml(f"<ListBucketResult>{''.join(items)}{more}</ListBucketResult>")
        if "uploads" in request.query:
            return xml("<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>")
        if "partNumber" in request.query:
            self.parts[request.query["partNumber"]] = request.body
        elif "uploadId" in request.query:
            numbers = re.findall(r"<PartNumber>(\d+)<", request.body.decode())
            self.objects[request.key] = b"".join(self.parts[number] for number in numbers)
            return xml("<CompleteMultipartUploadResult><ETag>written</ETag></CompleteMultipartUploadResult>")
        elif request.command == "PUT":
            self.objects[request.key] = request.body
        else:
            return get(request, self.objects)
        return xml("")


class Azure:
    def __init__(self, objects, is_allowed):
        self.objects, self.is_allowed, self.parts = objects, is_allowed, {}

    def __call__(self, request):
        if not self.is_allowed(request):
            return 403, b"", {"x-ms-error-code": "AuthenticationFailed"}
        if request.query.get("comp") == "list":
            entries, after = page(request, self.objects, "marker")
            items = [
                f"<BlobPrefix><Name>{name}</Name></BlobPrefix>"
                if size is None
                else f"<Blob><Name>{name}</Name><Properties><Last-Modified>{MODIFIED}</Last-Modified>"
                f"<Content-Length>{size}</Content-Length><Content-Type>binary</Content-Type></Properties></Blob>"
                for name, size in entries
            ]
            more = f"<NextMarker>{after}</NextMarker>" if after else ""
            return xml(f"<EnumerationResults><Blobs>{''.join(items)}</Blobs>{more}</EnumerationResults>")
        if request.query.get("comp") == "block":
            self.parts[request.query["blockid"]] = request.body
        elif request.query.get("comp") == "blocklist":
            blocks = re.findall(r"<Uncommitted>(.*?)<", request.body.decode())
            self.objects[request.key] = b"".join(self.parts[block] for block in blocks)
        elif request.command == "PUT":
            self.objects[request.key] = request.body
        elif request.headers.get("Range", "").startswith("bytes=-"):
            return 400, b"", {"x-ms-error-code": "InvalidHeaderValue"}
        else:
            return get(request, self.objects)
        return xml("")
