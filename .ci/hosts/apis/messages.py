"""Anthropic Messages."""

import json
import re

from script import Json, Result, Tool, strings

from apis import result_of

path = "/messages"


def tools(request: Json) -> list[Tool]:
    if not (sent := request.get("tools")):
        return []
    found = {
        tool["name"]: Tool(tool["name"], deferred=tool.get("defer_loading", False))
        for tool in sent
    }
    # Of a tool that it defers, Claude Code sends only the name, in a message. A call still runs.
    for name in re.findall(
        r"^mcp__\S+$", "\n".join(strings(request["messages"])), re.MULTILINE
    ):
        found.setdefault(name, Tool(name, deferred=True))
    return list(found.values())


def results(request: Json) -> list[Result]:
    return [
        result_of(block.get("content", ""))
        for message in request["messages"]
        if isinstance(message["content"], list)
        for block in message["content"]
        if block["type"] == "tool_result"
    ]


def say(text: str) -> list[Json | str]:
    delta = {"type": "text_delta", "text": text}
    return stream({"type": "text", "text": ""}, delta, "end_turn")


def call(call_id: str, tool: Tool, arguments: Json) -> list[Json | str]:
    block = {"type": "tool_use", "id": call_id, "name": tool.name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    return stream(block, delta, "tool_use")


def stream(block: Json, delta: Json, reason: str) -> list[Json | str]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {
        # Claude Code merges messages that share an id.
        "id": f"msg_{block.get('id', 'text')}",
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "usage": usage,
    }
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
        {"type": "message_stop"},
    ]
