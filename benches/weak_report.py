"""Measures how often `hybrid` says that nothing fits well, for docs/search.md.

usage: weak_report.py PEGBOARD DATA

DATA has the folder everyday, with tools.jsonl and queries.jsonl. The model must be present.
"""

import sys
import tempfile
from pathlib import Path

from search_report import OWN_QUERIES, bench, full_name, read_lines, write_lines


def main(pegboard: str, data: str) -> None:
    everyday = Path(data) / "everyday"
    tools = everyday / "tools.jsonl"
    # `bench` wants a label on each query. These have none that is right.
    label = [full_name(read_lines(tools)[0])]
    absent = read_lines(OWN_QUERIES / "absent.jsonl")
    sets = {
        "absent": [{**query, "relevant": label} for query in absent],
        "everyday": read_lines(everyday / "queries.jsonl"),
        "held-out": read_lines(OWN_QUERIES / "held-out.jsonl"),
    }
    with tempfile.TemporaryDirectory() as scratch:
        hits = Path(scratch) / "hits"
        for name, queries in sets.items():
            file = write_lines(Path(scratch) / name, queries)
            inputs: list[str | Path] = ["--tools", tools, "--queries", file]
            bench(pegboard, "--ranker", "hybrid", "--hits", hits, *inputs)
            counted = [
                found
                for query, found in zip(queries, read_lines(hits), strict=True)
                if name == "absent" or set(found["hits"][:5]) & set(query["relevant"])
            ]
            weak = sum("weak" in found for found in counted)
            print(f"{name}: {weak} of {len(counted)} weak, {weak / len(counted):.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
