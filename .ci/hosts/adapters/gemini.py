"""Gemini CLI."""

from pathlib import Path

from apis import generate_content
from config_files import merge_json

from adapters import KEY

api = generate_content
program = "gemini"
declares_roots = True
CONFIG = ".gemini/settings.json"


def add_server(home: Path, name: str, command: list[str]) -> None:
    entry = {"command": command[0], "args": command[1:]}
    merge_json(home / CONFIG, {"mcpServers": {name: entry}})


def prepare_turn(
    home: Path, project: Path, url: str, writers: list[str]
) -> tuple[list[str], dict[str, str]]:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
    }
    merge_json(home / CONFIG, settings)
    merge_json(home / ".gemini/trustedFolders.json", {str(project): "TRUST_FOLDER"})
    # Without --yolo its model isn't offered a tool that would ask.
    return ["--model", "gemini-2.5-flash", "--yolo", "--prompt", "Go."], {
        "GOOGLE_GEMINI_BASE_URL": url,
        "GEMINI_API_KEY": KEY,
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
