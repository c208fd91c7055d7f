"""Sound definitions and results, and every way in which we spoil them.

Each member in turn is made null, given a wrong type, and left out. Faults of value follow.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from script import Json

# Each result has this in a sound block, which must arrive whatever is beside it.
WORD = "lapwing"
TEXT = {"type": "text", "text": WORD}
SURROGATE = "half \ud83d"
ABSENT = object()

ICON = {"src": "data:,", "mimeType": "image/png", "sizes": ["any"], "theme": "dark"}
HINTS = {"audience": ["user"], "priority": 0.5, "lastModified": "2026-01-01T00:00:00Z"}
NAMED = {"name": "NAME", "title": "t", "description": "d", "icons": [ICON], "_meta": {}}
SCHEMA = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}
TOOL_HINTS = {"title": "t"} | {
    f"{name}Hint": True
    for name in ("readOnly", "destructive", "idempotent", "openWorld")
}
RESOURCE = NAMED | {
    "uri": "note://NAME",
    "mimeType": "text/plain",
    "size": 1,
    "annotations": HINTS,
}
CONTENTS = {"uri": "note://a", "mimeType": "text/plain", "_meta": {}}
BLOCK = {"annotations": HINTS, "_meta": {}}

# NAME stands for a name that no other item has.
SOUND: dict[str, Json] = {
    "tool": NAMED
    | {
        "inputSchema": SCHEMA
        | {"$schema": "https://json-schema.org/draft/2020-12/schema"},
        "outputSchema": SCHEMA,
        "annotations": TOOL_HINTS,
        "execution": {"taskSupport": "forbidden"},
    },
    "resource": RESOURCE,
    "template": NAMED
    | {
        "uriTemplate": "note://NAME/{id}",
        "mimeType": "text/plain",
        "annotations": HINTS,
    },
    "prompt": NAMED
    | {
        "arguments": [
            {"name": "a", "title": "t", "description": "d", "required": False}
        ]
    },
    "text": BLOCK | {"type": "text", "text": "t"},
    "image": BLOCK | {"type": "image", "data": "AAAA", "mimeType": "image/png"},
    "audio": BLOCK | {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"},
    "link": RESOURCE | {"type": "resource_link"},
    "embedded": BLOCK | {"type": "resource", "resource": CONTENTS | {"text": "t"}},
    "result": {
        "content": [TEXT],
        "structuredContent": {"a": "a"},
        "isError": False,
        "_meta": {},
    },
    "typed-result": {"content": [TEXT], "structuredContent": {"a": "a"}},
    "text-contents": CONTENTS | {"text": "t"},
    "blob-contents": CONTENTS | {"blob": "AAAA"},
    "message": {"role": "user", "content": BLOCK | {"type": "text", "text": "t"}},
    "prompt-result": {"description": "d", "_meta": {}},
    "read-result": {"_meta": {}},
}

BAD_SCHEMAS: list[Json] = [
    {"$ref": "#/$defs/gone"},
    {"$ref": "urn:example:gone"},
    {"type": "text"},
    {"type": "string", "pattern": "("},
    # Python takes these two patterns, and JavaScript doesn't. The third is the other way round.
    {"type": "string", "pattern": "(?i)a"},
    {"type": "string", "pattern": r"a\_?"},
    {"type": "string", "pattern": r"\p{L}"},
    {"type": "string", "required": True},
    {"type": "string", "description": None},
    {"type": "string", "exclusiveMinimum": True},
    {"type": "string", "items": [{}]},
    {"type": "string", "format": "date-time"},
    {"type": "string", "id": "a"},
    {"nullable": True},
    {"enum": []},
]
BAD_HINTS: list[tuple[str, object]] = [
    ("annotations.priority", 2),
    ("annotations.audience.0", "robot"),
    ("annotations.lastModified", "2026-01-01"),
    ("annotations.lastModified", "2026-01-01T00:00:00"),
]
BAD_VALUES: dict[str, list[tuple[str, object]]] = {
    "tool": [
        ("description", SURROGATE),
        ("inputSchema.properties.a.description", SURROGATE),
        ("icons.0.theme", "blue"),
        ("execution.taskSupport", "sometimes"),
        ("inputSchema.type", "array"),
        ("inputSchema.type", ["object", "null"]),
        ("inputSchema.properties.a", True),
        ("inputSchema.properties.a", {"$ref": "#/$defs/gone"}),
        ("outputSchema.type", "array"),
        ("outputSchema.properties.a", True),
        ("outputSchema.$schema", "http://json-schema.org/draft-04/schema#"),
        ("outputSchema.$schema", "http://json-schema.org/draft-07/schema#"),
        ("outputSchema.$schema", "urn:example:dialect"),
        *(("outputSchema.properties.a", schema) for schema in BAD_SCHEMAS),
    ],
    "resource": [
        ("description", SURROGATE),
        ("size", 1.5),
        ("uri", "NAME has no scheme"),
        *BAD_HINTS,
    ],
    "template": [("description", SURROGATE), *BAD_HINTS],
    "prompt": [("description", SURROGATE)],
    "text": [("text", SURROGATE), ("type", "video"), *BAD_HINTS],
    "image": [
        ("data", "data:image/png;base64,AAAA"),
        ("data", "AA-_"),
        ("data", "AAA"),
    ],
    "result": [
        ("structuredContent", [1]),
        ("structuredContent.a", SURROGATE),
        ("_meta.progressToken", None),
    ],
    "typed-result": [("structuredContent.a", SURROGATE)],
    "text-contents": [("text", SURROGATE)],
    "blob-contents": [("blob", "not base64!")],
    "message": [("role", "system"), ("content.text", SURROGATE), ("content", [TEXT])],
}


@dataclass
class Fault:
    kind: str
    path: str
    change: str
    name: str
    value: Json

    def __str__(self) -> str:
        return f"{self.kind} {self.path} {self.change}"


def members(value: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield f"{prefix}{key}", item
            yield from members(item, f"{prefix}{key}.")


def changes(kind: str) -> Iterator[tuple[str, object]]:
    for path, sound in members(SOUND[kind]):
        # A block has faults of its own.
        if not path.startswith("content.0"):
            yield path, None
            yield path, 7 if isinstance(sound, str) else "wrong"
            yield path, ABSENT
    yield from BAD_VALUES.get(kind, [])


def spoiled(sound: Json, path: str, value: object) -> Json:
    # deepcopy would keep the parts that two members share as one.
    whole: Json = json.loads(json.dumps(sound))
    *parents, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    parent: Any = whole
    for key in parents:
        parent = parent[key]
    if value is ABSENT:
        del parent[last]
    else:
        parent[last] = value
    return whole


def named(value: Json, name: str) -> Json:
    return {
        key: item.replace("NAME", name) if isinstance(item, str) else item
        for key, item in value.items()
    }


def every_fault() -> Iterator[Fault]:
    for kind, sound in SOUND.items():
        for number, (path, value) in enumerate(changes(kind)):
            name = f"{kind}-{number}"
            change = "absent" if value is ABSENT else f"= {json.dumps(value)}"
            yield Fault(
                kind, path, change, name, named(spoiled(sound, path, value), name)
            )


FAULTS = {fault.name: fault for fault in every_fault()}
