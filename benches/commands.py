"""Times whole commands in a session, and measures the session's memory. It needs Linux.

The tools are spread over 20 stdio servers. Each round runs every command once, so that a slow
moment of the machine costs them all alike.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SERVERS = 20
QUERIES = ["read a file", "create an issue", "weather in a city", "run a SQL query"]
ECHO = {
    "name": "echo",
    "inputSchema": {
        "type": "object",
        "properties": {"text": {"type": "string"}},
        "required": ["text"],
    },
}

Json = dict[str, Any]


def write_servers(home: Path, tools_file: Path) -> Json:
    """Gives the entries. The first server has `echo` alone, and the second has it among many."""
    lists: list[list[Json]] = [[ECHO], [ECHO]] + [[] for _ in range(SERVERS - 2)]
    for number, line in enumerate(tools_file.read_text().splitlines()):
        tool = json.loads(line)
        tool["name"] = f"{tool.pop('server')}_{tool['name']}"
        lists[1 + number % (SERVERS - 1)].append(tool)
    program = str(Path(__file__).with_name("listing_server.py").resolve())
    entries = {}
    for number, tools in enumerate(lists):
        file = home / f"tools-{number}.json"
        file.write_text(json.dumps(tools))
        entries[f"s{number}"] = {
            "command": sys.executable,
            "args": [program, str(file)],
        }
    return entries


def milliseconds(command: list[str], env: dict[str, str]) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    began = time.perf_counter()
    _, status = os.waitpid(
        os.posix_spawn(command[0], command, env, file_actions=quiet), 0
    )
    elapsed = time.perf_counter() - began
    assert status == 0, command
    return elapsed * 1000


def report(commands: dict[str, list[str]], env: dict[str, str], rounds: int) -> None:
    """`QUERY` in a command stands for each of the queries in turn. The first command is the yardstick."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(rounds + 1):
        query = QUERIES[number % len(QUERIES)]
        for name, command in commands.items():
            words = [query if word == "QUERY" else word for word in command]
            times[name].append(milliseconds(words, env))
    # The first round warms up.
    medians = {name: statistics.median(taken[1:]) for name, taken in times.items()}
    yardstick = next(iter(medians.values()))
    for name, median in medians.items():
        print(f"{name:40} {median:8.2f} ms {median / yardstick:7.1f}x", flush=True)


def anonymous_mebibytes(pid: int) -> float:
    found = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    assert found
    return int(found[1]) / 1024


def measure(args: argparse.Namespace, home: Path) -> None:
    entries = write_servers(home, args.tools)
    (home / ".cursor").mkdir()
    (home / ".cursor/mcp.json").write_text(json.dumps({"mcpServers": entries}))
    (home / "project").mkdir()
    os.chdir(home / "project")
    env = {"PATH": os.environ["PATH"], "HOME": str(home)}
    if args.model:
        env["PEGBOARD_SEARCH_MODEL_DIR"] = str(args.model)
    pegboard = str(args.pegboard)

    def run(*command: str) -> str:
        done = subprocess.run(command, env=env, capture_output=True, check=True)
        return done.stdout.decode()

    version = {"the baseline's --version": [str(args.baseline), "--version"]}
    search = [pegboard, "search", "QUERY", "--ranker"]
    run(pegboard, "tools")
    session = json.loads(run(pegboard, "start", "--json"))["sessionPid"]
    try:
        commands = {
            **version,
            "--version": [pegboard, "--version"],
            "call, a server with 1 tool": [pegboard, "call", "s0/echo", "text=hi"],
            "call, a server with 433 tools": [pegboard, "call", "s1/echo", "text=hi"],
            "search, bm25f": [*search, "bm25f"],
        }
        report(commands, env, args.rounds)
        time.sleep(5)
        print(
            f"the idle session's anonymous memory: {anonymous_mebibytes(session):.1f} MiB"
        )
        if args.model:
            report({**version, "search, hybrid": [*search, "hybrid"]}, env, args.rounds)
    finally:
        run(pegboard, "stop")
    alone = {
        "call, with no session": [
            pegboard,
            "--no-session",
            "call",
            "s0/echo",
            "text=hi",
        ],
        "search, bm25f, with no session": [*search, "bm25f"],
    }
    if args.mcporter:
        kept = {
            name: {**entry, "lifecycle": "keep-alive"}
            for name, entry in entries.items()
        }
        config = home / "mcporter.json"
        config.write_text(json.dumps({"mcpServers": kept, "imports": []}))
        mcporter = [str(args.mcporter), "--config", str(config)]
        alone["call, mcporter's daemon"] = [*mcporter, "call", "s0.echo", "text=hi"]
    try:
        report({**version, **alone}, env, args.rounds // 10)
    finally:
        if args.mcporter:
            run(*mcporter, "daemon", "stop")


def main() -> None:
    def path(text: str) -> Path:
        return Path(text).absolute()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=path, help="one tool a line, with its `server`")
    parser.add_argument("baseline", type=path, help="the binary to compare with")
    parser.add_argument("pegboard", type=path, help="the binary to measure")
    parser.add_argument("--model", type=path, help="the embedding model's folder")
    parser.add_argument("--mcporter", type=path, help="that program, to time it too")
    parser.add_argument("--rounds", type=int, default=300)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(args, Path(home))


if __name__ == "__main__":
    main()
