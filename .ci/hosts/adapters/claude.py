"""Claude Code."""

from pathlib import Path

from apis import messages
from config_files import merge_json

from adapters import KEY

api = messages
program = "claude"
declares_roots = True


def add_server(home: Path, name: str, command: list[str]) -> None:
    entry = {"type": "stdio", "command": command[0], "args": command[1:]}
    merge_json(home / ".claude.json", {"mcpServers": {name: entry}})


def prepare_turn(
    home: Path, project: Path, url: str, writers: list[str]
) -> tuple[list[str], dict[str, str]]:
    # It asks even about a read-only tool.
    return ["-p", "Go.", "--allowedTools=mcp__pegboard__*"], {
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
