"""Fails if a published library has lost part of the API that it had in the release.

usage: released_api.py CARGO_SEMVER_CHECKS RELEASED_FOLDER TODAYS_FOLDER

Each folder has `metadata.json` from `cargo metadata`, and rustdoc's JSON for each library.
From that JSON cargo-semver-checks sees neither features nor what one crate re-exports from
another, which is most of `pegboard`. So those are compared here.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any


def libraries(folder: Path) -> dict[str, dict[str, list[str]]]:
    """The features of each published library."""
    packages = json.loads((folder / "metadata.json").read_text())["packages"]
    return {
        target["name"]: package["features"]
        for package in packages
        for target in package["targets"]
        if package["publish"] != [] and "lib" in target["kind"]
    }


def public_paths(folder: Path, library: str) -> Iterator[str]:
    crate = json.loads((folder / f"{library}.json").read_text())

    def paths_in(module: Any) -> Iterator[str]:
        for number in module["inner"]["module"]["items"]:
            item = crate["index"][str(number)]
            if item["visibility"] != "public":
                continue
            use = item["inner"].get("use")
            name = use["name"] if use else item["name"]
            target = crate["index"].get(str(use["id"])) if use else item
            inside: Iterator[str] = iter(())
            if target and "module" in target["inner"]:
                inside = paths_in(target)
            elif use and (folder / f"{use['source']}.json").exists():
                inside = public_paths(folder, use["source"])
            if use and use["is_glob"]:
                yield from inside
            else:
                yield name
                yield from (f"{name}::{path}" for path in inside)

    return paths_in(crate["index"][str(crate["root"])])


def promises(folder: Path) -> set[str]:
    found = set()
    for library, features in libraries(folder).items():
        found.add(f"the library {library}")
        found.update(f"{library}::{path}" for path in public_paths(folder, library))
        for feature, implied in features.items():
            found.add(f"{library}'s feature {feature}")
            found.update(
                f"{library}'s feature {other}, as part of {feature}"
                for other in implied
                if other in features
            )
    return found


def main(semver_checks: str, released: Path, today: Path) -> int:
    lost = promises(released) - promises(today)
    for promise in sorted(lost):
        print(f"gone: {promise}")
    passed = not lost
    for library in sorted(libraries(released).keys() & libraries(today).keys()):
        print(library, flush=True)
        # Whatever the version numbers say, additions pass and breaks fail.
        command = [semver_checks, "semver-checks", "--release-type", "minor"]
        command += ["--baseline-rustdoc", str(released / f"{library}.json")]
        command += ["--current-rustdoc", str(today / f"{library}.json")]
        if subprocess.call(command) != 0:
            passed = False
    return not passed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])))
