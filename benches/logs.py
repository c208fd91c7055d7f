"""Measures the figures in docs/diagnostics.md: the last ten minutes of a 1 GiB access log.

usage: logs.py PEGBOARD

PEGBOARD is a release binary. It needs GNU time, and 1.1 GiB in the temporary folder.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LINES_A_SECOND = 400
AGENT = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/140.0.0.0 Safari/537.36"
)
RUNS = 5


def write(path: Path, seconds: range) -> None:
    second = "".join(
        f'10.1.{n % 50}.{n % 251} - - [STAMP] "GET /items/{n * 7 % 300}?page={n} HTTP/1.1"'
        f' {500 if n % 50 == 0 else 200} {n * 13} "https://example.com/" "{AGENT}" 0.{n:03}\n'
        for n in range(LINES_A_SECOND)
    )
    with path.open("w") as log:
        for moment in seconds:
            stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(moment))
            log.write(second.replace("STAMP", stamp))


def measure(pegboard: str, tool: str, *arguments: str) -> None:
    command = ["/usr/bin/time", "--format", "%M", pegboard, "--json", "call"]
    command += [f"diagnostics/{tool}", "lastMinutes=10", *arguments]
    times = []
    for _ in range(RUNS):
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        times.append(time.perf_counter() - began)
    coverage = json.loads(done.stdout)["structuredContent"]["coverage"]
    assert coverage["windowCovered"] and coverage["malformed"] == 0, coverage
    seconds, megabytes = statistics.median(times), coverage["bytesRead"] / 1e6
    memory = int(done.stderr.split()[-1]) / 1024
    print(tool, *arguments, end=": ")
    print(
        f"{megabytes:.0f} MB, {seconds * 1e3:.0f} ms, {megabytes / seconds:.0f} MB/s, {memory:.0f} MiB"
    )


def main(pegboard: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder, now = Path(scratch), int(time.time())
        os.environ.update(HOME=scratch, PEGBOARD_HOME=scratch)
        (folder / "pegboard.toml").write_text(
            "[diagnostics.logs]\nlarge = { path = 'large', format = 'combined' }\n"
            "alone = { path = 'alone', format = 'combined' }"
        )
        write(folder / "alone", range(now - 600, now))
        seconds = 600 * 2**30 // (folder / "alone").stat().st_size + 1
        write(folder / "large", range(now - seconds, now))
        for source in ["alone", "large"]:
            measure(pegboard, "access_summary", f"source={source}")
        measure(pegboard, "log_search", "source=large", "contains=nowhere")


if __name__ == "__main__":
    main(*sys.argv[1:])
