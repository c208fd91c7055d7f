"""OpenAI Chat Completions."""

import json

from script import Json, Result, Tool

from apis import result_of

path = "/chat/completions"


def tools(request: Json) -> list[Tool]:
    return [Tool(tool["function"]["name"]) for tool in request.get("tools", [])]


def results(request: Json) -> list[Result]:
    found: list[Result] = []
    for message in request["messages"]:
        if message["role"] == "tool":
            found.append(result_of(message["content"]))
        elif message["role"] == "user" and found:
            # A tool's message can't hold an image, so that follows as the user's.
            found[-1].images += result_of(message["content"]).images
    return found


def say(text: str) -> list[Json | str]:
    return stream({"content": text}, "stop")


def call(call_id: str, tool: Tool, arguments: Json) -> list[Json | str]:
    function = {"name": tool.name, "arguments": json.dumps(arguments)}
    made = {"index": 0, "id": call_id, "type": "function", "function": function}
    return stream({"tool_calls": [made]}, "tool_calls")


def stream(delta: Json, reason: str) -> list[Json | str]:
    return [
        {"choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]},
        "[DONE]",
    ]
