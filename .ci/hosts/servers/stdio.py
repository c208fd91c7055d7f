"""JSON-RPC on stdin and stdout, one request at a time."""

import json
import sys
from collections.abc import Callable, Iterator

from script import Json

NO_ARGUMENTS = {"type": "object", "properties": {}}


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
        method = request["method"]
        result = {} if method == "ping" else answer(method, request.get("params") or {})
        if result is None:
            error = {"code": -32601, "message": "Method not found"}
            send({"id": request["id"], "error": error})
        else:
            send({"id": request["id"], "result": result})


def handshake(params: Json, *capabilities: str) -> Json:
    return {
        "protocolVersion": min(params["protocolVersion"], "2025-11-25"),
        "capabilities": {name: {} for name in capabilities},
        "serverInfo": {"name": "test", "version": "1"},
    }


def text(*texts: str) -> Json:
    return {"content": [{"type": "text", "text": text} for text in texts]}
