"""MCP servers on stdio. They use no SDK, since one would refuse to send what some of them must."""

import sys
from pathlib import Path


def command(name: str, *arguments: object) -> list[str]:
    launcher = Path(__file__).parent.parent / "start_server.py"
    return [sys.executable, "-B", str(launcher), name, *map(str, arguments)]
