"""Measures the figures in docs/search.md, beside a release and FastMCP's index in the same run.

usage: search_report.py PEGBOARD RELEASED DATA [--plot FILE] [--only PART]...

PEGBOARD is a release build, which pulls the model if it must. RELEASED is one of 14027bd. DATA has
the folder catalogue with tools.jsonl, and a folder for each set with that and queries.jsonl.
"""

import argparse
import json
import math
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SETS = ["livemcp", "bfcl", "metatool"]
OWN_QUERIES = Path(__file__).parent / "queries"
RUNS = 40
PARTS = ["quality", "gains", "queries", "whole", "growth"]

# Lists the tools in the file that is its first argument.
SERVER = r"""
while read -r line; do
  id=${line#*\"id\":}; printf '{"jsonrpc":"2.0","id":%s,"result":' "${id%%,*}"
  case $line in
    *tools/list*) cat "$0" ;;
    *) printf '{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}' ;;
  esac
  echo '}'
done
"""


def read_lines(path: Path) -> list[Json]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def write_lines(path: Path, items: Iterable[Json]) -> Path:
    path.write_text("".join(json.dumps(item) + "\n" for item in items))
    return path


def full_name(tool: Json) -> str:
    return f"{tool['server']}/{tool['name']}"


def run(command: list[str | Path]) -> tuple[str, float]:
    """Its output, and its peak memory in MiB. A child of ours would start with our own peak."""
    timed: list[str | Path] = ["/usr/bin/time", "--format", "%M", *command]
    done = subprocess.run(timed, capture_output=True, text=True, check=True)
    return done.stdout, int(done.stderr.split()[-1]) / 1024


def bench(pegboard: str, *arguments: str | Path) -> tuple[list[Json], float]:
    output, memory = run([pegboard, "bench", "--json", *arguments])
    return json.loads(output), memory


def fastmcp(tools: list[Json], queries: list[Json]) -> Json:
    from fastmcp.server.transforms.search.base import _extract_searchable_text
    from fastmcp.server.transforms.search.bm25 import _BM25Index
    from fastmcp.tools.base import Tool

    def text(tool: Json) -> str:
        definition = Tool.model_construct(
            name=tool["name"],
            description=tool["description"],
            parameters=tool["inputSchema"],
        )
        return _extract_searchable_text(definition)

    index = _BM25Index()
    began = time.perf_counter()
    index.build([text(tool) for tool in tools])
    build = time.perf_counter() - began
    times, gains = [], []
    for query in queries:
        began = time.perf_counter()
        found = index.query(query["query"], 10)
        times.append(time.perf_counter() - began)
        relevant = set(query["relevant"])
        ranks = [n for n, at in enumerate(found) if full_name(tools[at]) in relevant]
        best = sum(1 / math.log2(n + 2) for n in range(min(len(relevant), 10)))
        gains.append(sum(1 / math.log2(n + 2) for n in ranks) / best)
    return {
        "ranker": "FastMCP",
        "ndcg10": 100 * statistics.mean(gains),
        "buildMs": build * 1e3,
        "p50Us": statistics.median(times) * 1e6,
        "p99Us": statistics.quantiles(times, n=100)[-1] * 1e6,
    }


def compare(pegboard: str, tools: Path, queries: Path) -> list[Json]:
    ours, _ = bench(pegboard, "--tools", tools, "--queries", queries)
    return [*ours, fastmcp(read_lines(tools), read_lines(queries))]


def quality(pegboard: str, data: Path) -> dict[str, float]:
    scores: dict[str, list[float]] = {}
    for name in SETS:
        folder = data / name
        for row in compare(pegboard, folder / "tools.jsonl", folder / "queries.jsonl"):
            scores.setdefault(row["ranker"], []).append(row["ndcg10"])
    print("nDCG@10:", *SETS, "mean")
    for ranker, each in scores.items():
        print(ranker, *(f"{score:.1f}" for score in [*each, statistics.mean(each)]))
    return {ranker: statistics.mean(each) for ranker, each in scores.items()}


def gains(pegboard: str, released: str, data: Path) -> None:
    sets = {
        name: (data / name / "tools.jsonl", data / name / "queries.jsonl")
        for name in [*SETS, "joined", "everyday"]
    }
    sets["held-out"] = (
        data / "everyday" / "tools.jsonl",
        OWN_QUERIES / "held-out.jsonl",
    )
    print("\nFrom the release to this build")
    for name, (tools, queries) in sets.items():
        before, _ = bench(released, "--tools", tools, "--queries", queries)
        after, _ = bench(pegboard, "--tools", tools, "--queries", queries)
        for old, new in zip(before, after, strict=True):
            changes = (
                f"{key} {old[key]:.1f} to {new[key]:.1f} ({new[key] - old[key]:+.1f})"
                for key in ["hit5", "ndcg10"]
            )
            print(name, new["ranker"], *changes, sep="  ")


def speed(pegboard: str, data: Path, scratch: Path) -> dict[str, float]:
    tools = data / "catalogue" / "tools.jsonl"
    # The catalogue has no queries, so it is timed on those of livemcp, with a dummy label.
    label = [full_name(read_lines(tools)[0])]
    queries = read_lines(data / "livemcp" / "queries.jsonl")
    relabelled = ({**query, "relevant": label} for query in queries)
    rows = compare(pegboard, tools, write_lines(scratch / "queries", relabelled))
    print("\nThe catalogue: build ms, p50 µs, p99 µs")
    for row in rows:
        print(row["ranker"], *(round(row[k]) for k in ["buildMs", "p50Us", "p99Us"]))
    return {row["ranker"]: row["p50Us"] for row in rows}


def write_config(tools: list[Json], scratch: Path) -> tuple[Path, int]:
    """A config whose servers list `tools`, and how many servers it has."""
    servers = {}
    for server, own in groupby(tools, key=lambda tool: str(tool["server"])):
        listing = scratch / f"{len(tools)}-{server}.json"
        listing.write_text(json.dumps({"tools": list(own)}))
        servers[server] = {"command": "sh", "args": ["-c", SERVER, str(listing)]}
    config = scratch / f"{len(tools)}.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    return config, len(servers)


def whole_process(
    builds: list[str], tools: list[Json], ranker: str, queries: list[str], scratch: Path
) -> None:
    """Times each build on each query once. They take turns, and each has a home of its own."""
    config, servers = write_config(tools, scratch)

    def search(build: str, query: str) -> list[str | Path]:
        # With another size's pins, the server at the cut would have new tools.
        home = scratch / f"home-{builds.index(build)}-{len(tools)}"
        os.environ["PEGBOARD_HOME"] = str(home)
        return [build, "--config", config, "search", "--ranker", ranker, "--", query]

    memory = {}
    for build in builds:
        run(search(build, "create a new issue"))
        _, memory[build] = run(search(build, "send a message"))
    times: dict[str, list[float]] = {build: [] for build in builds}
    for query in queries:
        for build in builds:
            command = search(build, query)
            began = time.perf_counter()
            done = subprocess.run(command, capture_output=True, check=True)
            times[build].append(time.perf_counter() - began)
            assert b"warning" not in done.stderr, done.stderr
    ours, released = (statistics.median(times[build]) * 1e3 for build in builds)
    print(
        f"{ranker}, {len(tools)} tools, {servers} servers:",
        f"{ours:.0f} ms, {memory[builds[0]]:.0f} MiB;",
        f"released {released:.0f} ms, {memory[builds[1]]:.0f} MiB; {ours / released:.2f}",
    )


def whole_searches(builds: list[str], data: Path, scratch: Path) -> None:
    tools = read_lines(data / "catalogue" / "tools.jsonl")
    asked = read_lines(data / "livemcp" / "queries.jsonl")
    queries = list(dict.fromkeys(query["query"] for query in asked))[:RUNS]
    print(
        "\nA whole `pegboard search`: median time, peak memory, and the ratio of the times"
    )
    for ranker in ["bm25f", "tantivy", "hybrid"]:
        for some in [tools[:500], tools]:
            whole_process(builds, some, ranker, queries, scratch)


def growth(pegboard: str, tools: list[Json], scratch: Path) -> None:
    def copies(count: int) -> Path:
        renamed = (
            {**tool, "server": f"{tool['server']}-{copy}"}
            for copy in range(count)
            for tool in tools
        )
        return write_lines(scratch / f"{count}-copies", renamed)

    def cost(ranker: str, file: Path) -> tuple[float, float]:
        runs = [bench(pegboard, "--tools", file, "--ranker", ranker) for _ in range(5)]
        return statistics.median(rows[0]["buildMs"] for rows, _ in runs), runs[0][1]

    small, large = copies(1), copies(10)
    print("\nTen times the tools: times the build time, times the memory")
    for ranker in ["bm25", "bm25f", "tantivy"]:
        ratios = (a / b for a, b in zip(cost(ranker, large), cost(ranker, small)))
        print(ranker, *(f"{ratio:.1f}" for ratio in ratios))


def plot(scores: dict[str, float], latencies: dict[str, float], path: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.subplots()
    for ranker, score in scores.items():
        point = (latencies[ranker] / 1e3, score)
        axes.scatter(*point, color="grey" if ranker == "FastMCP" else "tab:blue")
        axes.annotate(ranker, point, xytext=(7, -3), textcoords="offset points")
    axes.set(xscale="log", xlim=(0.03, 100), ylim=(40, 70))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel("Median query over 8,210 tools, ms (left is faster)")
    axes.set_ylabel("Mean nDCG@10 (up is better)")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pegboard")
    parser.add_argument("released")
    parser.add_argument("data", type=Path)
    parser.add_argument("--plot", help="needs the parts quality and queries")
    parser.add_argument("--only", action="append", choices=PARTS)
    arguments = parser.parse_args()
    pegboard, data, parts = arguments.pegboard, arguments.data, arguments.only or PARTS
    if arguments.plot and not {"quality", "queries"} <= set(parts):
        parser.error("--plot needs the parts quality and queries")
    model = json.loads(run([pegboard, "model", "pull", "--json"])[0])["path"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(PEGBOARD_HOME=folder, PEGBOARD_SEARCH_MODEL_DIR=model)
        scores = quality(pegboard, data) if "quality" in parts else {}
        if "gains" in parts:
            gains(pegboard, arguments.released, data)
        latencies = speed(pegboard, data, scratch) if "queries" in parts else {}
        if "whole" in parts:
            whole_searches([pegboard, arguments.released], data, scratch)
        if "growth" in parts:
            growth(pegboard, read_lines(data / "catalogue" / "tools.jsonl"), scratch)
    if arguments.plot:
        plot(scores, latencies, arguments.plot)


if __name__ == "__main__":
    main()
