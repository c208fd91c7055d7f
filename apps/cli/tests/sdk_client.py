"""Searches and calls through the gateway at a URL with the official Python SDK, in both eras."""

import sys

import anyio
from mcp import Client
from mcp.client.session import ClientRequestContext
from mcp.types import CallToolResult, ElicitRequestParams, ElicitResult, TextContent


async def answer(
    context: ClientRequestContext, params: ElicitRequestParams
) -> ElicitResult:
    return ElicitResult(action="accept", content={"name": "Python"})


def text(result: CallToolResult) -> str:
    block = result.content[0]
    return block.text if isinstance(block, TextContent) else ""


async def main(url: str, *modes: str) -> None:
    for mode in modes:
        async with Client(url, mode=mode, elicitation_callback=answer) as client:
            await client.list_tools()
            hits = text(await client.call_tool("search_tools", {"query": "greet"}))
            greeting = text(await client.call_tool("call_tool", {"name": "greet"}))
            print(client.protocol_version, '"name":"greet"' in hits, greeting)


if __name__ == "__main__":
    anyio.run(lambda: main(*sys.argv[1:]))
