"""Adds to config files, and keeps what a host or an earlier step wrote there."""

import json
from pathlib import Path

from script import Json


def append(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def add_table(path: Path, name: str, table: Json) -> None:
    """For strings and lists of them, which TOML writes as JSON does."""
    members = "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
    append(path, f"\n[{name}]\n{members}")


def merge_json(path: Path, new: Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    old = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(merged(old, new), indent=2))


def merged(old: object, new: object) -> object:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: merged(old.get(key), value) for key, value in new.items()}
    return new
