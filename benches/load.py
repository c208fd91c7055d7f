"""Measures the figures in docs/gateway.md: requests a second on loopback, with every reply checked.

usage: load.py RELEASE_FOLDER [SOAK_SECONDS]

RELEASE_FOLDER has `pegboard` and `echo-server`, from
`cargo build --release --features echo-server`. It needs Linux, and wrk and nginx on PATH.
mcp-proxy is measured too if it is there.
"""

import json
import os
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROUNDS = 3
SECONDS = 4
TEXT = "a-text-to-echo"

CHECK = """
wrong = 0
local threads = {}
function setup(thread) table.insert(threads, thread) end
function response(status, headers, body)
  if status ~= 200 or not body:find('"text":"%s"', 1, true) then wrong = wrong + 1 end
end
function done() print("wrong: " .. threads[1]:get("wrong")) end
"""


@dataclass
class Target:
    name: str
    port: int
    tool: str
    pid: int
    path: str = "/mcp"
    token: str = "none"
    rates: list[float] = field(default_factory=list)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], port: int) -> Iterator[int]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield process.pid
        finally:
            process.terminate()


def load(target: Target, seconds: int) -> float:
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "wrk", "version": "1"},
    }
    params = {"name": target.tool, "arguments": {"text": TEXT}, "_meta": meta}
    body = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )
    script = f'wrk.method = "POST"\nwrk.body = [[{body}]]\n{CHECK % TEXT}'
    Path("wrk.lua").write_text(script)
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", "wrk.lua"]
    for header in [
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        f"Authorization: Bearer {target.token}",
        "MCP-Protocol-Version: 2026-07-28",
        "Mcp-Method: tools/call",
        f"Mcp-Name: {target.tool}",
    ]:
        command += ["-H", header]
    report = subprocess.check_output(
        [*command, f"http://127.0.0.1:{target.port}{target.path}"], text=True
    )
    assert "wrong: 0" in report and "Socket errors" not in report, (
        f"{target.name}: {report}"
    )
    return float(re.findall(r"Requests/sec:\s*(\S+)", report)[0])


def resident_mib(target: Target) -> float:
    status = Path(f"/proc/{target.pid}/status").read_text()
    return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024


def start_all(release: Path, stack: ExitStack) -> list[Target]:
    targets: list[Target] = []

    def start(name: str, tool: str, command: list[str], config: str = "") -> Target:
        port = free_port()
        file = Path(f"{len(targets)}.toml").absolute()
        file.write_text(config.replace("PORT", str(port)))
        words = [
            word.replace("PORT", str(port)).replace("FILE", str(file))
            for word in command
        ]
        targets.append(
            Target(name, port, tool, stack.enter_context(running(words, port)))
        )
        return targets[-1]

    echo, pegboard = str(release / "echo-server"), str(release / "pegboard")
    upstream = f"127.0.0.1:{start('rmcp echo', 'echo', [echo, 'rmcp', 'PORT']).port}"
    start("Pegboard echo", "echo", [echo, "pegboard", "PORT"])
    start(
        "nginx",
        "echo",
        ["nginx", "-e", "stderr", "-p", ".", "-c", "FILE"],
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        " client_body_temp_path temp; proxy_temp_path temp; keepalive_requests 10000000;"
        f" upstream echo {{ server {upstream}; keepalive 64; keepalive_requests 10000000; }}"
        " server { listen 127.0.0.1:PORT; location / { proxy_pass http://echo;"
        " proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host $host; } } }",
    )
    if shutil.which("mcp-proxy"):
        config = (
            "[proxy]\nname = 'p'\nseparator = '_'\nlisten = { host = '127.0.0.1', port = PORT }\n"
            f"[[backends]]\nname = 's'\ntransport = 'http'\nurl = 'http://{upstream}/mcp'\n"
            "[observability]\nlog_level = 'error'"
        )
        start(
            "mcp-proxy", "s_echo", ["mcp-proxy", "--config", "FILE"], config
        ).path = "/"
    serve = [
        pegboard,
        "--config",
        "FILE",
        "serve",
        "--http",
        "PORT",
        "--ranker",
        "bm25f",
    ]
    config = f"servers.s.url = 'http://{upstream}/mcp'\n"
    token = subprocess.check_output(
        [pegboard, "token", "create", "wrk", "--grant", "tools/*"]
    )
    start("gateway, token", "s_echo", serve, config).token = token.decode().strip()
    logged = config + "diagnostics.enabled = true"
    start("gateway, access log", "s_echo", [*serve, "--no-auth"], logged)
    start("gateway", "s_echo", [*serve, "--no-auth"], config)
    return targets


def main(release_folder: str, soak_seconds: str = "0") -> None:
    release = Path(release_folder).absolute()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.chdir(scratch)
        os.environ["PEGBOARD_HOME"] = scratch
        targets = start_all(release, stack)
        # Taking turns spreads a busy machine's slow moments over all of them.
        for _ in range(ROUNDS):
            for target in targets:
                target.rates.append(load(target, SECONDS))
        for target in targets:
            rate, memory = statistics.median(target.rates), resident_mib(target)
            print(
                f"{target.name:20} {rate:7.0f} requests/s {memory:6.1f} MiB", flush=True
            )
        for minute in range(int(soak_seconds) // 60):
            rate, memory = load(targets[-1], 60), resident_mib(targets[-1])
            print(
                f"minute {minute + 1:13} {rate:7.0f} requests/s {memory:6.1f} MiB",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
