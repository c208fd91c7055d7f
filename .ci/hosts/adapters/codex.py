"""Codex."""

from pathlib import Path

from apis import responses
from config_files import add_table

from adapters import KEY

api = responses
program = "codex"
declares_roots = False
CONFIG = ".codex/config.toml"


def add_server(home: Path, name: str, command: list[str]) -> None:
    entry = {"command": command[0], "args": command[1:]}
    add_table(home / CONFIG, f"mcp_servers.{name}", entry)


def prepare_turn(
    home: Path, project: Path, url: str, writers: list[str]
) -> tuple[list[str], dict[str, str]]:
    settings = {
        # Its own models reach tools only from JavaScript. One that it doesn't know calls them itself.
        "model": "scripted",
        "model_provider": "scripted",
        "model_providers.scripted.name": "scripted",
        "model_providers.scripted.base_url": f"{url}/v1",
        "model_providers.scripted.env_key": "SCRIPTED_KEY",
        "model_providers.scripted.wire_api": "responses",
    }
    for tool in writers:
        settings[f"mcp_servers.pegboard.tools.{tool}.approval_mode"] = "approve"
    flags = [f'--config={key}="{value}"' for key, value in settings.items()]
    return ["exec", "--skip-git-repo-check", *flags, "Go."], {"SCRIPTED_KEY": KEY}
