"""opencode."""

from pathlib import Path

from apis import chat
from config_files import merge_json

from adapters import KEY

api = chat
program = "opencode"
declares_roots = True
CONFIG = ".config/opencode/opencode.json"


def add_server(home: Path, name: str, command: list[str]) -> None:
    merge_json(home / CONFIG, {"mcp": {name: {"type": "local", "command": command}}})


def prepare_turn(
    home: Path, project: Path, url: str, writers: list[str]
) -> tuple[list[str], dict[str, str]]:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
        "models": {
            "model": {"modalities": {"input": ["text", "image"], "output": ["text"]}}
        },
    }
    settings = {"provider": {"scripted": provider}, "model": "scripted/model"}
    merge_json(home / CONFIG, settings)
    return ["run", "Go."], {
        "OPENCODE_PURE": "1",
        "OPENCODE_DISABLE_MODELS_FETCH": "1",
        "OPENCODE_DISABLE_AUTOUPDATE": "1",
        "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    }
