"""A server on the official Python SDK. On HTTP it prints its port, and ends by itself."""

import signal
import socket
import sys
from typing import Annotated

import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import (
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
)
from pydantic import Field

LIFETIME_SECONDS = 300

server = MCPServer("sdk")


@server.tool()
def locate(
    region: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})],
    shard: Annotated[int, Field(json_schema_extra={"x-mcp-header": "Shard"})],
) -> str:
    """Name a shard. The SDK refuses the call unless its headers match the arguments."""
    return f"{region}/{shard}"


@server.tool()
def greet(context: Context) -> str | InputRequiredResult:
    """Ask for a name, and greet it."""
    answer = (context.input_responses or {}).get("who")
    if isinstance(answer, ElicitResult) and answer.content:
        return f"Hello, {answer.content['name']}"
    schema = {"type": "object", "properties": {"name": {"type": "string"}}}
    form = ElicitRequestFormParams(message="Who?", requested_schema=schema)
    return InputRequiredResult(
        input_requests={"who": ElicitRequest(params=form)}, request_state="asked"
    )


@server.resource("note://today")
def today() -> str:
    """Today's note."""
    return "Water the plants"


@server.prompt()
def review(topic: str) -> str:
    """Ask for a review."""
    return f"Review the {topic}"


def main(transport: str) -> None:
    signal.alarm(LIFETIME_SECONDS)
    if transport == "stdio":
        server.run()
        return
    app = server.sse_app() if transport == "sse" else server.streamable_http_app()
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, access_log=False)).run(sockets=[listener])


if __name__ == "__main__":
    main(sys.argv[1])
