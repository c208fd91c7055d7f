"""A server on loopback HTTP, in this process, that answers only to its token."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from script import Json

from servers.stdio import NO_ARGUMENTS, handshake, text


def answer(request: Json) -> Json:
    method = request["method"]
    if method == "initialize":
        return {"result": handshake(request["params"], "tools")}
    if method == "tools/list":
        return {"result": {"tools": [{"name": "tickets", "inputSchema": NO_ARGUMENTS}]}}
    if method == "tools/call":
        return {"result": text("One ticket, about a numbat.")}
    return {"error": {"code": -32601, "message": "Method not found"}}


@contextmanager
def serving(token: str) -> Iterator[str]:
    """Gives its URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.reply(405)

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.headers["Authorization"] != f"Bearer {token}":
                self.reply(403)
            elif "id" not in request:
                self.reply(202)
            else:
                response = {"jsonrpc": "2.0", "id": request["id"], **answer(request)}
                self.reply(200, json.dumps(response).encode())

        def reply(self, status: int, body: bytes = b"") -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()
