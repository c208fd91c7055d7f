"""A server with two tools that do nothing. It records each call, with the variables that it was given."""

import json
import os
from pathlib import Path

from config_files import append
from script import Json

from servers.stdio import NO_ARGUMENTS, handshake, serve, text

TOOLS = ("look", "admin.delete")


def main(name: str, record: str) -> None:
    def answer(method: str, params: Json) -> Json | None:
        if method == "initialize":
            return handshake(params, "tools")
        if method == "tools/list":
            tools = [{"name": tool, "inputSchema": NO_ARGUMENTS} for tool in TOOLS]
            return {"tools": tools}
        if method != "tools/call":
            return None
        call = [f"{name}/{params['name']}", dict(os.environ)]
        append(Path(record), json.dumps(call) + "\n")
        return text("done")

    serve(answer)
