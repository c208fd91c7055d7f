"""Measures the figures in docs/search.md, beside FastMCP's index in the same run.

usage: search_report.py PEGBOARD DATA [PLOT]

PEGBOARD is a release binary, which pulls the model if it must. DATA has the folders livemcp, bfcl,
metatool and catalogue, each with tools.jsonl, and the first three with queries.jsonl.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SETS = ["livemcp", "bfcl", "metatool"]
RUNS = 30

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


def whole_process(pegboard: str, tools: list[Json], scratch: Path) -> None:
    servers = {}
    for server, own in groupby(tools, key=lambda tool: str(tool["server"])):
        listing = scratch / f"{len(tools)}-{server}.json"
        listing.write_text(json.dumps({"tools": list(own)}))
        servers[server] = {"command": "sh", "args": ["-c", SERVER, str(listing)]}
    config = scratch / f"{len(tools)}.json"
    config.write_text(json.dumps({"mcpServers": servers}))
    for ranker in ["bm25f", "tantivy", "hybrid"]:
        search: list[str | Path] = [pegboard, "--config", config, "search"]
        search += ["--ranker", ranker, "create a new issue"]
        run(search)
        _, memory = run(search)
        times = []
        for _ in range(RUNS):
            began = time.perf_counter()
            done = subprocess.run(search, capture_output=True, check=True)
            times.append(time.perf_counter() - began)
            assert done.stdout and not done.stderr, done.stderr
        median = statistics.median(times) * 1e3
        print(ranker, len(tools), len(servers), round(median), round(memory))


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


def main(pegboard: str, data_folder: str, plot_path: str | None = None) -> None:
    data = Path(data_folder)
    tools = read_lines(data / "catalogue" / "tools.jsonl")
    model = json.loads(run([pegboard, "model", "pull", "--json"])[0])["path"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(PEGBOARD_HOME=folder, PEGBOARD_SEARCH_MODEL_DIR=model)
        scores, latencies = quality(pegboard, data), speed(pegboard, data, scratch)
        print("\nA whole `pegboard search`: tools, servers, median ms, peak MiB")
        whole_process(pegboard, tools[:500], scratch)
        whole_process(pegboard, tools, scratch)
        growth(pegboard, tools, scratch)
    if plot_path:
        plot(scores, latencies, plot_path)


if __name__ == "__main__":
    main(*sys.argv[1:])
