"""Google's streamGenerateContent."""

from script import Json, Result, Tool, strings

path = ":streamGenerateContent"


def tools(request: Json) -> list[Tool]:
    return [
        Tool(function["name"])
        for group in request.get("tools", [])
        for function in group.get("functionDeclarations", [])
    ]


def results(request: Json) -> list[Result]:
    found = []
    for content in request["contents"]:
        parts = content["parts"]
        # The script makes one call at a time, so a response's neighbours belong to it.
        if any("functionResponse" in part for part in parts):
            said = [
                part.get("functionResponse", {}).get("response") or part.get("text")
                for part in parts
            ]
            images = sum("inlineData" in part for part in parts)
            found.append(Result("\n".join(strings(said)), images))
    return found


def say(text: str) -> list[Json | str]:
    return stream({"text": text})


def call(call_id: str, tool: Tool, arguments: Json) -> list[Json | str]:
    function = {"id": call_id, "name": tool.name, "args": arguments}
    return stream({"functionCall": function})


def stream(part: Json) -> list[Json | str]:
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"index": 0, "content": content, "finishReason": "STOP"}]}]
