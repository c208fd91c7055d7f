"""Puts the search model and its licence in a folder, for build-wheel.

usage: stage_model.py FOLDER

The files come from PEGBOARD_SEARCH_MODEL_DIR if that has them, and otherwise from HF_ENDPOINT or
huggingface.co. Either way they must have the SHA-256 that the program pins.
"""

import hashlib
import os
import re
import sys
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).resolve().parent.parent
PINS = ROOT / "adapters/embed-minilm/src/files.rs"

NOTICE = """\
This folder has the model all-MiniLM-L6-v2, by the Sentence Transformers project:
https://huggingface.co/sentence-transformers/all-MiniLM-L6-v2

It is under the Apache License 2.0, which is in LICENSE. The files are unchanged from the
conversion to ONNX at https://huggingface.co/{repository}, revision
{revision}.
"""


def fetch(address: str, path: str, size: int) -> bytes:
    if folder := os.environ.get("PEGBOARD_SEARCH_MODEL_DIR"):
        for copy in [Path(folder, Path(path).name), Path(folder, path)]:
            if copy.is_file():
                return copy.read_bytes()
    with urlopen(f"{address}/{path}", timeout=60) as response:
        return bytes(response.read(size + 1))


def apache_licence() -> str:
    """Our own LICENSE has its whole text, after a line of equals signs."""
    _, text = re.split(r"\n=+\n\n", (ROOT / "LICENSE").read_text(encoding="utf-8"))
    return text


def main(folder: Path) -> None:
    pins = PINS.read_text(encoding="utf-8")
    (repository,) = re.findall(r'REPOSITORY: &str = "(.+)"', pins)
    (revision,) = re.findall(r'REVISION: &str = "(.+)"', pins)
    files = re.findall(r'path: "(.+)",\s+bytes: ([\d_]+),\s+sha256: "(\w+)"', pins)
    if not files:
        sys.exit(f"{PINS} pins no file")
    hub = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    folder.mkdir(parents=True, exist_ok=True)
    for path, size, sha256 in files:
        try:
            contents = fetch(f"{hub}/{repository}/resolve/{revision}", path, int(size))
        except OSError as error:
            sys.exit(f"can't get the model's {path}: {error}")
        if hashlib.sha256(contents).hexdigest() != sha256:
            sys.exit(f"the model's {path} has the wrong sha256")
        (folder / Path(path).name).write_bytes(contents)
    notice = NOTICE.format(repository=repository, revision=revision)
    (folder / "NOTICE").write_text(notice, encoding="utf-8")
    (folder / "LICENSE").write_text(apache_licence(), encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
