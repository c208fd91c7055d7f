"""JSON-RPC on stdin and stdout, one request at a time."""

import json
import sys
from collections.abc import Callable, Iterator

from script import Json

NO_ARGUMENTS = {"type": "object", "properties": {}}
COMPLETE = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def is_modern(params: Json) -> bool:
    return "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})


def send(message: Json) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def ask(method: str, params: Json) -> Json:
    """The client's whole response."""
    send({"id": "question", "method": method, "params": params})
    messages: Iterator[Json] = map(json.loads, sys.stdin)
    return next(message for message in messages if message.get("id") == "question")


def serve(answer: Callable[[str, Json], Json | None]) -> None:
    """`answer` gives None for a method that it doesn't know."""
    for request in map(json.loads, sys.stdin):
        if "id" not in request or "method" not in request:
            continue
        method, params = request["method"], request.get("params") or {}
        result = {} if method == "ping" else answer(method, params)
        if result is None:
            error = {"code": -32601, "message": "Method not found"}
            send({"id": request["id"], "error": error})
        else:
            extra = COMPLETE if is_modern(params) else {}
            send({"id": request["id"], "result": extra | result})


def handshake(params: Json, *capabilities: str) -> Json:
    return {
        "protocolVersion": min(params["protocolVersion"], "2025-11-25"),
        "capabilities": {name: {} for name in capabilities},
        "serverInfo": {"name": "test", "version": "1"},
    }


def discovery(*capabilities: str) -> Json:
    return {
        "supportedVersions": ["2026-07-28"],
        "capabilities": {name: {} for name in capabilities},
    }


def text(*texts: str) -> Json:
    return {"content": [{"type": "text", "text": text} for text in texts]}
