"""An HTTP server on loopback that misbehaves when a test asks it to, and implements a little of S3."""

import contextlib
import hashlib
import hmac
import io
import os
import random
import re
import socketserver
import tarfile
import threading
import zlib
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, quote, unquote
from xml.sax.saxutils import escape

from shard_support import read

from stoker import sources

KEY_ID, SECRET, TOKEN = "HUSHKEYID", "hush/secret+key", "hush+token/="


def isolate(monkeypatch, home):
    """Hides the user's credentials, proxies and certificates from a test."""
    for name in list(os.environ):
        if re.fullmatch(
            r"AWS_.*|HF_.*|HUGGING_FACE_.*|XDG_CACHE_HOME|.*_PROXY|.*_CA_BUNDLE|SSL_CERT_.*", name.upper()
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("BOTO_CONFIG", os.devnull)


def tar(samples):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for sample in samples:
            for extension, data in ("bin", sample["bin"]), ("cls", b"%d" % sample["cls"]):
                info = tarfile.TarInfo(f"{sample['cls']}.{extension}")
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return file.getvalue()


def noise(count, size=20_000, seed=0):
    rng = random.Random(seed)
    return [{"bin": rng.randbytes(rng.randrange(2 * size)), "cls": id} for id in range(count)]


def read_tar(address, **options):
    return read(sources.webdataset(address), **options)


def signature(path, query, headers, names, scope, secret):
    """Computes AWS Signature Version 4. Like S3, it encodes the path and the query again itself."""
    pairs = sorted((quote(name, ""), quote(value, "")) for name, value in query.items())
    request = ["GET", quote(path), "&".join(map("=".join, pairs))]
    request += [f"{name}:{headers[name]}" for name in sorted(names)]
    request += ["", ";".join(sorted(names)), headers["x-amz-content-sha256"]]
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{secret}".encode()
    for part in *scope.split("/"), f"AWS4-HMAC-SHA256\n{headers['x-amz-date']}\n{scope}\n{digest}":
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        path, _, query = self.path.partition("?")
        self.name, self.query = unquote(path)[1:], dict(parse_qsl(query, keep_blank_values=True))
        self.server.requests.append((self.path, self.headers))
        (self.server.behave or Handler.serve)(self)

    do_POST = do_CONNECT = do_GET

    def reply(self, status, body=b"", headers=None, cut=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[:cut])
        self.close_connection = cut is not None

    def serve(self, cut=None, ranges=True, validator="ETag", most=None, tag="", headers=None):
        if (data := self.server.files.get(self.name)) is None:
            return self.reply(404)
        headers = {**(headers or {}), **({validator: f'"{zlib.crc32(data)}{tag}"'} if validator else {})}
        if not ranges:
            return self.reply(200, data, headers, cut)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if not (part := data[first : last + 1][:most]):
            return self.reply(416)
        headers["Content-Range"] = f"bytes {first}-{first + len(part) - 1}/{len(data)}"
        self.reply(206, part, headers, cut)

    def stall(self, after=None):
        if after is not None:
            self.serve(cut=after)
        self.close_connection = True
        self.rfile.read()

    def serve_s3(self):
        if not self.is_signed():
            # The real S3 also echoes the request's headers.
            return self.reply(403, f"<Error><Code>AccessDenied</Code>{self.headers}</Error>".encode())
        self.serve_bucket()

    def serve_bucket(self):
        if "list-type" not in self.query:
            return self.serve()
        keys = sorted(name.removeprefix(self.name) for name in self.server.files)
        after = self.query.get("continuation-token", "").removeprefix("+/= ")
        keys = [escape(key) for key in keys if key.startswith(self.query["prefix"]) and key > after]
        page = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in keys[:2])
        if keys[2:]:
            page += f"<IsTruncated>true</IsTruncated><NextContinuationToken>+/= {keys[1]}"
            page += "</NextContinuationToken>"
        self.reply(200, f"<ListBucketResult>{page}</ListBucketResult>".encode())

    def is_signed(self, key_id=KEY_ID, secret=SECRET):
        pattern = (
            rf"AWS4-HMAC-SHA256 Credential={key_id}/(\d+/[\w-]+/s3/\w+), SignedHeaders=(.*), Signature=(.*)"
        )
        if not (found := re.fullmatch(pattern, self.headers.get("Authorization", ""))):
            return False
        names = found[2].split(";")
        return all(name.lower() in names for name in self.headers if name.lower().startswith("x-amz-")) and (
            found[3] == signature("/" + self.name, self.query, self.headers, names, found[1], secret)
        )


class Server(socketserver.ThreadingTCPServer):
    """Serves `files`. If `behave` is set, that function gets the Handler and answers instead."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"http{'s' if tls else ''}://{self.host}"
        self.files, self.requests, self.behave = {}, [], None
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def put(self, samples, shards=1):
        """Serves the samples as tar shards, and returns the shards' address."""
        share = len(samples) // shards
        for shard in range(shards):
            self.files[f"{shard}.tar"] = tar(samples[shard * share : (shard + 1) * share])
        return f"{self.url}/{{0..{shards - 1}}}.tar"
