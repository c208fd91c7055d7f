"""A sound server, which appends each call that it runs to a file.

Each fact in a result is a word that is found nowhere else, so that it can be counted.
"""

import json
import sys
from pathlib import Path

from config_files import append
from script import Json

from servers.stdio import handshake, serve, text

INSTRUCTIONS = "Notes are filed under aardwolf."
# Each line has 40 characters, with its end.
JOURNAL = "".join(f"entry{number:04} ".ljust(39, ".") + "\n" for number in range(1200))


def strings_named(*names: str) -> Json:
    properties = {name: {"type": "string"} for name in names}
    return {"type": "object", "properties": properties, "required": list(names)}


def tool(description: str, *parameters: str, reads: bool = False, **more: Json) -> Json:
    return {
        "description": description,
        "inputSchema": strings_named(*parameters),
        "annotations": {"readOnlyHint": reads},
        **more,
    }


def mirrored(value: Json) -> Json:
    return text(json.dumps(value)) | {"structuredContent": value}


# As the TypeScript SDK's servers declare it: no other member is allowed.
CURSOR = strings_named("cursor") | {"additionalProperties": False}
BOTH = text("Mind the bittern.") | {"structuredContent": {"cursor": "capybara"}}
# Each tool's definition and result.
TOOLS: dict[str, tuple[Json, Json]] = {
    "read_note": (tool("Read a note", "title", reads=True), text("Feed the dunlin.")),
    "write_note": (tool("Write a note", "title", "body"), text("Saved as egret.")),
    "array": (tool("Give an array"), text('[{"tag": "fossa"}, {"tag": "gannet"}]')),
    "both": (tool("Give prose and data"), BOTH),
    "both_typed": (tool("Give prose and typed data", outputSchema=CURSOR), BOTH),
    "mirror": (tool("Give data in both forms"), mirrored({"cursor": "hoopoe"})),
    "data_only": (
        tool("Give data"),
        text() | {"structuredContent": {"cursor": "ibex"}},
    ),
    "crash": (tool("Exit with no answer"), {}),
    "journal": (tool("Give a long text"), text(JOURNAL)),
    "journal_typed": (
        tool("Give long typed data", outputSchema=strings_named("lines")),
        mirrored({"lines": JOURNAL}),
    ),
}
WRITERS = [
    name
    for name, (shown, _) in TOOLS.items()
    if not shown["annotations"]["readOnlyHint"]
]


def main(record: str) -> None:
    def answer(method: str, params: Json) -> Json | None:
        if method == "initialize":
            return handshake(params, "tools") | {"instructions": INSTRUCTIONS}
        if method == "tools/list":
            return {"tools": [{"name": name, **TOOLS[name][0]} for name in TOOLS]}
        if method == "tools/call":
            call = [params["name"], params.get("arguments") or {}]
            append(Path(record), json.dumps(call) + "\n")
            if params["name"] == "crash":
                sys.exit(3)
            return TOOLS[params["name"]][1]
        return None

    serve(answer)
