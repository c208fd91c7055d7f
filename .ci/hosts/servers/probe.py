"""A server that gives a host every shape of result, and appends what the host sends to a file."""

import json
import os
from pathlib import Path

from config_files import append
from script import Json

from servers.notes import CURSOR
from servers.stdio import (
    NO_ARGUMENTS,
    ask,
    discovery,
    handshake,
    is_modern,
    serve,
    text,
)


def ruler(word: str, characters: int, width: int = 100) -> str:
    """Each line starts with its offset, so that a cut shows where it is."""
    offsets = range(0, characters, width)
    return "".join(f"{word}{at} ".ljust(width - 1, ".") + "\n" for at in offsets)


PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "mimeType": "image/png", "data": PIXEL}
DATA = {"structuredContent": {"cursor": "DATA"}}
MISFIT = {"structuredContent": {"cursor": 7}}
ERROR = {"isError": True}
# Those whose names start with `typed` have an outputSchema.
RESULTS: dict[str, Json] = {
    "text_only": text("TEXT"),
    "two_texts": text("ONE", "TWO"),
    "array_text": text("[1]"),
    "array_then_text": text("[1]", "TWO"),
    "array_error": text("[1]") | ERROR,
    "data_only": text() | DATA,
    "text_and_data": text("TEXT") | DATA,
    "texts_and_data": text("ONE", "TWO") | DATA,
    "empty_data": text("TEXT") | {"structuredContent": {}},
    "image_and_data": {"content": [*text("TEXT")["content"], IMAGE]} | DATA,
    "link_and_data": {
        "content": [
            {"type": "resource_link", "uri": "note://link", "name": "LINK"},
            {"type": "resource", "resource": {"uri": "note://a", "text": "EMBEDDED"}},
        ]
    }
    | DATA,
    "error_and_data": text("TEXT") | DATA | ERROR,
    "typed_fit": text("TEXT") | DATA,
    "typed_misfit": text("TEXT") | MISFIT,
    "typed_extra": text("TEXT") | {"structuredContent": {"cursor": "DATA", "more": 1}},
    "typed_missing": text("TEXT"),
    "typed_error": text("TEXT") | ERROR,
    "typed_error_misfit": text("TEXT") | MISFIT | ERROR,
    "question": text("TEXT"),
    **{
        f"long_{size}": text(ruler("at", size))
        for size in (9000, 30000, 45000, 60000, 200000)
    },
}


def form(**properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {
        "method": "elicitation/create",
        "params": {"message": "Go on?", "requestedSchema": schema},
    }


QUESTIONS = {"no field": form(), "a field": form(yes={"type": "boolean"})}
ROOTS: Json = {"roots": {"method": "roots/list", "params": {}}}


def main(record: str) -> None:
    questions = dict(QUESTIONS)

    def note(name: str, value: object) -> None:
        append(Path(record), f"{name}: {json.dumps(value)}\n")

    def answer(method: str, params: Json) -> Json | None:
        # The gateway speaks both eras, so a host must be free to pick here too.
        if method in ("initialize", "server/discover"):
            note(method, params)
            note("folder", os.getcwd())
            note("variables", sorted(os.environ))
            questions.update(ROOTS if '"roots"' in json.dumps(params) else {})
            greeting = (
                discovery("tools") if is_modern(params) else handshake(params, "tools")
            )
            return greeting | {"instructions": ruler("told", 20000)}
        if method == "tools/list":
            return {"tools": [definition(name) for name in RESULTS]}
        if method != "tools/call":
            return None
        if params["name"] == "question":
            if not is_modern(params):
                note(
                    "answers", {name: ask(**asked) for name, asked in questions.items()}
                )
            elif "inputResponses" in params:
                note("answers", params["inputResponses"])
            else:
                return {"resultType": "input_required", "inputRequests": questions}
            note("progressToken", params.get("_meta", {}).get("progressToken"))
        return RESULTS[params["name"]]

    serve(answer)


def definition(name: str) -> Json:
    return {
        "name": name,
        "description": name,
        "inputSchema": NO_ARGUMENTS,
        "annotations": {"readOnlyHint": True},
    } | ({"outputSchema": CURSOR} if name.startswith("typed") else {})
