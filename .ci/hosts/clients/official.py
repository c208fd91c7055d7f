"""Makes each request on stdin with the official Python client, and prints what the client made of it.

usage: official.py legacy|modern COMMAND...
"""

import json
import os
import sys
from typing import Any

import anyio
from mcp import Client, StdioServerParameters, stdio_client


async def main(era: str, command: str, *args: str) -> None:
    transport = stdio_client(StdioServerParameters(command=command, args=list(args)))
    async with Client(
        transport, mode="legacy" if era == "legacy" else "auto"
    ) as client:
        assert (client.protocol_version >= "2026") == (era == "modern")
        methods: dict[str, Any] = {
            "tools/list": client.list_tools,
            "resources/list": client.list_resources,
            "resources/templates/list": client.list_resource_templates,
            "prompts/list": client.list_prompts,
            "tools/call": client.call_tool,
            "resources/read": client.read_resource,
            "prompts/get": client.get_prompt,
        }
        while line := await anyio.to_thread.run_sync(sys.stdin.readline):
            request = json.loads(line)
            try:
                # A message that the client can't parse shows only as a timeout.
                with anyio.fail_after(float(os.environ["SECONDS_TO_ANSWER"])):
                    result = await methods[request["method"]](**request["params"])
                answer = {
                    "result": result.model_dump(
                        mode="json", by_alias=True, exclude_none=True
                    )
                }
            except Exception as error:  # noqa: BLE001 - whatever it raises is a refusal
                answer = {"refused": repr(error)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    anyio.run(lambda: main(*sys.argv[1:]))
