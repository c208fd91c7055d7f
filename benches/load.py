"""Measures the figures in docs/gateway.md: requests a second on loopback, with every reply checked.

usage: load.py RELEASE_FOLDER [SOAK_SECONDS]

RELEASE_FOLDER has `pegboard` and `echo-server`, from
`cargo build --release --features echo-server --bin pegboard --bin echo-server`. It needs Linux,
and wrk and nginx on PATH. mcp-proxy and valkey-server are used too if they are there.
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
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROUNDS = 5
SECONDS = 3
TEXT = "a-text-to-echo"
LARGE_BYTES = 32 << 20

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
    cpu_micros: list[float] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}{self.path}"

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)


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


def call_body(target: Target, text: str) -> str:
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "wrk", "version": "1"},
    }
    params = {"name": target.tool, "arguments": {"text": text}, "_meta": meta}
    return json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    )


def call_headers(target: Target) -> dict[str, str]:
    return {
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {target.token}",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": target.tool,
    }


def load(target: Target, seconds: int) -> None:
    body = call_body(target, TEXT)
    script = f'wrk.method = "POST"\nwrk.body = [[{body}]]\n{CHECK % TEXT}'
    Path("wrk.lua").write_text(script)
    command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "-s", "wrk.lua"]
    for name, value in call_headers(target).items():
        command += ["-H", f"{name}: {value}"]
    before = cpu_seconds(target)
    report = subprocess.check_output([*command, target.url], text=True)
    assert "wrong: 0" in report and "Socket errors" not in report, (
        f"{target.name}: {report}"
    )
    requests = int(re.findall(r"(\d+) requests in", report)[0])
    target.rates.append(float(re.findall(r"Requests/sec:\s*(\S+)", report)[0]))
    target.cpu_micros.append((cpu_seconds(target) - before) / requests * 1e6)


def processes(target: Target) -> list[Path]:
    """The folders under /proc of the target and of its workers."""
    children = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text()
    return [Path(f"/proc/{pid}") for pid in [target.pid, *children.split()]]


def cpu_seconds(target: Target) -> float:
    ticks = 0
    for process in processes(target):
        fields = (process / "stat").read_text().rpartition(")")[2].split()
        ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def memory_bytes(target: Target, kind: str = "VmRSS") -> int:
    statuses = "".join((one / "status").read_text() for one in processes(target))
    return 1024 * sum(map(int, re.findall(rf"{kind}:\s*(\d+)", statuses)))


@dataclass
class Starter:
    """Starts programs. In a command or a config, PORT is a free port and FILE is the config."""

    release: Path
    stack: ExitStack

    def start(
        self, name: str, tool: str, command: list[str], config: str = ""
    ) -> Target:
        port = free_port()
        file = Path(f"{port}.toml").absolute()
        file.write_text(config.replace("PORT", str(port)))
        words = [
            word.replace("PORT", str(port)).replace("FILE", str(file))
            for word in command
        ]
        return Target(name, port, tool, self.stack.enter_context(running(words, port)))

    def echo(self, kind: str) -> Target:
        program = str(self.release / "echo-server")
        return self.start(f"echo on {kind}", "echo", [program, kind, "PORT"])

    def nginx(self, upstream: Target, workers: int) -> Target:
        return self.start(
            f"nginx, workers: {workers}",
            "echo",
            ["nginx", "-e", "stderr", "-p", ".", "-c", "FILE"],
            f"daemon off; worker_processes {workers}; pid PORT.pid; events {{}} http {{ access_log off;"
            " client_body_temp_path temp; proxy_temp_path temp; keepalive_requests 10000000;"
            f" upstream echo {{ server 127.0.0.1:{upstream.port}; keepalive 64; keepalive_requests 10000000; }}"
            " server { listen 127.0.0.1:PORT reuseport; location / { proxy_pass http://echo;"
            " proxy_http_version 1.1; proxy_set_header Connection ''; proxy_set_header Host $host; } } }",
        )

    def mcp_proxy(self, name: str, upstream: Target) -> Target:
        config = (
            "[proxy]\nname = 'p'\nseparator = '_'\nlisten = { host = '127.0.0.1', port = PORT }\n"
            f"[[backends]]\nname = 's'\ntransport = 'http'\nurl = '{upstream.url}'\n"
            "[observability]\nlog_level = 'error'"
        )
        target = self.start(name, "s_echo", ["mcp-proxy", "--config", "FILE"], config)
        target.path = "/"
        return target

    def gateway(
        self, name: str, upstream: Target, config: str = "", token: bool = False
    ) -> Target:
        config += f"servers.s.url = '{upstream.url}'\n"
        pegboard = [str(self.release / "pegboard"), "--config"]
        serve = [*pegboard, "FILE", "serve", "--http", "PORT", "--ranker", "bm25f"]
        if not token:
            return self.start(name, "s_echo", [*serve, "--no-auth"], config)
        target = self.start(name, "s_echo", serve, config)
        create = ["token", "create", f"wrk-{target.port}", "--grant", "tools/*"]
        command = [*pegboard, f"{target.port}.toml", *create]
        target.token = subprocess.check_output(command, text=True).strip()
        return target


def start_all(starter: Starter) -> list[Target]:
    echo = starter.echo("rmcp")
    targets = [echo, starter.echo("pegboard")]
    targets += [starter.nginx(echo, workers) for workers in (1, 2)]
    if shutil.which("mcp-proxy"):
        targets += [
            starter.mcp_proxy("mcp-proxy", echo),
            starter.mcp_proxy("mcp-proxy, session", starter.echo("rmcp-sessions")),
        ]
    logged = "diagnostics.enabled = true\n"
    if shutil.which("valkey-server"):
        command = ["valkey-server", "--bind", "127.0.0.1", "--port", "PORT"]
        valkey = starter.start("valkey", "", [*command, "--save", ""])
        stored = f"{logged}store.url = 'redis://127.0.0.1:{valkey.port}'\n"
        targets.append(starter.gateway("gateway, Valkey", echo, stored, token=True))
    targets.append(starter.gateway("gateway, token and log", echo, logged, token=True))
    targets.append(starter.gateway("gateway", echo))
    return targets


def print_ratios(targets: list[Target]) -> None:
    def best(prefix: str) -> float:
        return max(one.rate for one in targets if one.name.startswith(prefix))

    gateway = targets[-1].rate
    print(f"gateway / nginx at its best: {gateway / best('nginx'):.2f}")
    if shutil.which("mcp-proxy"):
        print(f"gateway / mcp-proxy at its best: {gateway / best('mcp-proxy'):.2f}")
    print(f"token and log / neither: {best('gateway, token') / gateway:.2f}")


def print_large_call(starter: Starter) -> None:
    """A new gateway's peak memory over one call, whose result is as large as its argument."""
    gateway = starter.gateway("gateway", starter.echo("pegboard"))
    line = "x" * 62 + "\n"
    text = line * (LARGE_BYTES // len(json.dumps(line)[1:-1]))
    body = call_body(gateway, text).encode()
    request = urllib.request.Request(gateway.url, body, call_headers(gateway))
    with urllib.request.urlopen(request) as response:
        assert json.load(response)["result"]["content"][0]["text"] == text
    peak = memory_bytes(gateway, "VmHWM") / 1e6
    print(f"peak for a {LARGE_BYTES >> 20} MiB argument: {peak:.0f} MB", flush=True)


def main(release_folder: str, soak_seconds: str = "0") -> None:
    release = Path(release_folder).absolute()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        os.chdir(scratch)
        os.environ["PEGBOARD_HOME"] = scratch
        starter = Starter(release, stack)
        targets = start_all(starter)
        # Taking turns spreads a busy machine's slow moments over all of them.
        for _ in range(ROUNDS):
            for target in targets:
                load(target, SECONDS)
        for target in targets:
            cpu = statistics.median(target.cpu_micros)
            memory = memory_bytes(target) / 2**20
            print(
                f"{target.name:23} {target.rate:6.0f} requests/s"
                f" {cpu:4.0f} µs of CPU each {memory:6.1f} MiB"
            )
        print_ratios(targets)
        print_large_call(starter)
        gateway = targets[-1]
        for minute in range(int(soak_seconds) // 60):
            load(gateway, 60)
            memory = memory_bytes(gateway) / 2**20
            print(
                f"minute {minute + 1:16} {gateway.rates[-1]:6.0f} requests/s {memory:6.1f} MiB",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
