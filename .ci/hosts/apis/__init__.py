"""The streaming APIs that the hosts speak. Each module here is an `Api`."""

from typing import Protocol

from script import Json, Result, Tool


class Api(Protocol):
    # How the path of a request for an answer ends.
    path: str

    def tools(self, request: Json) -> list[Tool]: ...

    def results(self, request: Json) -> list[Result]: ...

    def say(self, text: str) -> list[Json | str]: ...

    def call(self, call_id: str, tool: Tool, arguments: Json) -> list[Json | str]: ...


def result_of(content: str | list[Json]) -> Result:
    """Anthropic and OpenAI both take a string, or a list of blocks."""
    if isinstance(content, str):
        return Result(content)
    text = "\n".join(block["text"] for block in content if "text" in block)
    return Result(text, sum("image" in block["type"] for block in content))
