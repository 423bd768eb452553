"""chdb_server.py FOLDER PORT: today's ClickHouse engine behind the HTTP interface that kprof uses.

chdb has no server, and runs everything as the user `default` of FOLDER/config.xml, with that user's
grants. It lets everyone read the system's tables. A server asks for a grant for all but a few
(`select_from_system_db_requires_grant`), so that rule is applied here.
"""

import gzip
import re
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from chdb import _chdb

FOLDER = Path(sys.argv[1])
CONFIG = (FOLDER / "config.xml").read_text()
OPEN_TABLES = {"one", "numbers", "databases", "tables", "columns"}
LOCK = threading.Lock()
ENGINE = _chdb.connect(f"{FOLDER}/data?config-file={FOLDER}/config.xml")


def execute(statement, data=b""):
    for table in set(re.findall(r"\bFROM system\.(\w+)", statement)) - OPEN_TABLES:
        if not re.search(rf"GRANT (ALL ON \*\.\*|SELECT ON system\.{table}\b)", CONFIG):
            raise RuntimeError(f"Code: 497. Not enough privileges for system.{table}")
    return ENGINE.query(statement.encode() + (b"\n" + data if data else b""), "TSV").bytes()


def answer(parameters, headers, body):
    if "ids_structure" in parameters:
        assert parameters["ids_format"] == "RowBinary"
        boundary = headers["Content-Type"].partition("boundary=")[2].encode()
        data = body.partition(b"\r\n\r\n")[2].rpartition(b"\r\n--" + boundary)[0]
        ids = ",".join(str(number) for number, in struct.iter_unpack("<Q", data))
        return execute(re.sub(r"\bIN ids\b", f"IN ({ids})", parameters["query"]))
    if "query" in parameters:
        return execute(parameters["query"], body)
    return execute(body.decode())


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        try:
            with LOCK:
                status, text = 200, answer(dict(parse_qsl(urlsplit(self.path).query)),
                                           self.headers, body)
        except RuntimeError as error:
            status, text = 500, str(error).encode()
            print(error, file=sys.stderr, flush=True)
        self.send_response(status)
        self.send_header("Content-Length", len(text))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever()
