"""A stdio server for commands.py. It lists the tools in its one file, and echoes a call's `text`."""

import json
import sys
from pathlib import Path


def main(tools_file: str) -> None:
    greeting = {
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "listing", "version": "1"},
    }
    for line in sys.stdin:
        request = json.loads(line)
        if "id" not in request:
            continue
        reply = {"jsonrpc": "2.0", "id": request["id"]}
        match request["method"]:
            case "initialize":
                reply["result"] = greeting
            case "tools/list":
                reply["result"] = {"tools": json.loads(Path(tools_file).read_text())}
            case "tools/call":
                text = request["params"]["arguments"]["text"]
                reply["result"] = {"content": [{"type": "text", "text": text}]}
            case _:
                reply["error"] = {"code": -32601, "message": "Method not found"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
