"""Measures the gateway's CPU time for one request, with few servers behind it and with many.

usage: many_servers.py TOOLS_JSONL PEGBOARD...

Each line of TOOLS_JSONL is a tool with a `server` member. Each PEGBOARD is a binary to measure.
It needs Linux.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

FEW = 64
ROUNDS = 5
REQUESTS = 200
QUERIES = ["read a file", "create an issue", "weather in a city", "run a SQL query"]
ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}

Json = dict[str, Any]


class Servers(ThreadingHTTPServer):
    """Stands for every server, each at the path of its number."""

    request_queue_size = 2048
    lists: list[list[Json]]


class Handler(BaseHTTPRequestHandler):
    server: Servers

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        result: Json = {"tools": self.server.lists[int(self.path[1:])]}
        if request["method"] == "server/discover":
            result = {
                "supportedVersions": ["2026-07-28"],
                "capabilities": {"tools": {}},
            }
        body = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def cpu_milliseconds(pid: int) -> float:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def cost(gateway: subprocess.Popen[str], method: str, params: list[Json]) -> float:
    """The median CPU milliseconds of one request."""
    assert gateway.stdin and gateway.stdout
    costs = []
    for _ in range(ROUNDS):
        before = cpu_milliseconds(gateway.pid)
        for number in range(REQUESTS):
            sent = {**params[number % len(params)], "_meta": ENVELOPE}
            request = {"jsonrpc": "2.0", "id": number, "method": method, "params": sent}
            print(json.dumps(request), file=gateway.stdin, flush=True)
            result = json.loads(gateway.stdout.readline())["result"]
            assert not result.get("isError"), result
        costs.append((cpu_milliseconds(gateway.pid) - before) / REQUESTS)
    return statistics.median(costs)


def measure(pegboard: str, names: list[str], port: int) -> str:
    with tempfile.TemporaryDirectory() as home:
        entries = {
            name: {"url": f"http://127.0.0.1:{port}/{number}"}
            for number, name in enumerate(names)
        }
        config = Path(home, "mcp.json")
        config.write_text(json.dumps({"mcpServers": entries}))
        command = [pegboard, "--config", str(config)]
        env = {**os.environ, "HOME": home, "PEGBOARD_HOME": home}
        subprocess.run([*command, "tools"], env=env, capture_output=True, check=True)

        serve = [*command, "serve", "--mode", "search", "--ranker", "bm25f"]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            serve, env=env, stdin=pipe, stdout=pipe, text=True
        ) as gateway:
            searches = [
                {"name": "search_tools", "arguments": {"query": query}}
                for query in QUERIES
            ]
            search = cost(gateway, "tools/call", searches)
            listing = cost(gateway, "tools/list", [{}])
    return f"{len(names):5} servers: search_tools {search:.3f} ms, tools/list {listing:.3f} ms"


def main(tools_file: str, *binaries: str) -> None:
    by_server: dict[str, list[Json]] = defaultdict(list)
    for line in Path(tools_file).read_text().splitlines():
        tool = json.loads(line)
        by_server[tool.pop("server")].append(tool)
    with Servers(("127.0.0.1", 0), Handler) as servers:
        servers.lists = list(by_server.values())
        threading.Thread(target=servers.serve_forever, daemon=True).start()
        for pegboard in binaries:
            print(pegboard)
            for names in [list(by_server)[:FEW], list(by_server)]:
                print(measure(pegboard, names, servers.server_port), flush=True)
        servers.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
