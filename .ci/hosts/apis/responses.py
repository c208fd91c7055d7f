"""OpenAI Responses."""

import json

from script import Json, Result, Tool

from apis import result_of

path = "/responses"


def tools(request: Json) -> list[Tool]:
    return [
        Tool(
            tool.get("name", tool["type"]),
            namespace=entry["name"] if entry["type"] == "namespace" else None,
            deferred=tool.get("defer_loading", False),
        )
        for entry in request.get("tools", [])
        for tool in entry.get("tools", [entry])
    ]


def results(request: Json) -> list[Result]:
    return [
        result_of(item["output"])
        for item in request["input"]
        if item.get("type") == "function_call_output"
    ]


def say(text: str) -> list[Json | str]:
    content = [{"type": "output_text", "text": text}]
    return stream({"type": "message", "role": "assistant", "content": content})


def call(call_id: str, tool: Tool, arguments: Json) -> list[Json | str]:
    return stream(
        {
            "type": "function_call",
            "call_id": call_id,
            "namespace": tool.namespace,
            "name": tool.name,
            "arguments": json.dumps(arguments),
        }
    )


def stream(item: Json) -> list[Json | str]:
    return [
        {"type": "response.created", "response": {"id": "response"}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {"id": "response"}},
    ]
