"""`install --move` and `uninstall`, on what each host's own `mcp add` wrote."""

import json
import tomllib
from dataclasses import dataclass

import servers
from scenarios import scenario
from script import Json
from servers import remote
from trial import Trial

TOKEN = "made-up-quokka"


@dataclass
class Setup:
    """`local` is followed by a command, and `remote` by a URL and then `token`."""

    name: str
    file: str
    servers_key: str
    local: str
    remote: str
    token: list[str]


HEADER = ["--header", "Authorization: Bearer ${TRACKER_TOKEN}"]
SETUPS = {
    "claude": Setup(
        "claude-code",
        ".claude.json",
        "mcpServers",
        local="--scope user notes --",
        remote="--scope user --transport http tracker",
        token=HEADER,
    ),
    "codex": Setup(
        "codex",
        ".codex/config.toml",
        "mcp_servers",
        local="notes --",
        remote="tracker --url",
        token=["--bearer-token-env-var", "TRACKER_TOKEN"],
    ),
    "gemini": Setup(
        "gemini",
        ".gemini/settings.json",
        "mcpServers",
        local="--scope user notes",
        remote="--scope user --transport http tracker",
        token=HEADER,
    ),
    "opencode": Setup(
        "opencode",
        ".config/opencode/opencode.jsonc",
        "mcp",
        local="notes --",
        remote="tracker --url",
        token=["--header", "Authorization=Bearer {env:TRACKER_TOKEN}"],
    ),
}


@scenario("search")
def move_in(t: Trial) -> None:
    """The host lists only Pegboard, its model calls both servers, and all is undone."""
    setup = SETUPS[t.host.program]
    file = t.home / setup.file
    t.env["TRACKER_TOKEN"] = TOKEN

    def mcp(*arguments: str) -> str:
        said = t.run([t.host.program, "mcp", *arguments], quiet)
        return said + (t.folder / "stderr").read_text()

    def listed() -> list[str]:
        # The commands that it shows have such words too.
        lines = [line.split("/")[0] for line in mcp("list").splitlines()]
        names = ("notes", "tracker", "pegboard")
        return [name for name in names if any(name in line for line in lines)]

    def settings() -> Json:
        parse = tomllib.loads if file.suffix == ".toml" else json.loads
        return dict(parse(file.read_text()))

    with remote.serving(TOKEN) as url:
        # These keep it from looking for its maker, and it needs no model yet.
        _, quiet = t.host.prepare_turn(t.folder / "unused", t.project, url, [])
        mcp("add", *setup.local.split(), *servers.command("notes", t.record))
        mcp("add", *setup.remote.split(), url, *setup.token)
        written, own_servers = file.read_bytes(), settings()[setup.servers_key]

        moved = t.pegboard("install", setup.name, "--move")
        t.check("Both move", sorted(moved["servers"]) == ["notes", "tracker"], moved)
        t.pegboard("uninstall", setup.name)
        t.check("The very bytes return", file.read_bytes() == written, file.read_text())

        t.pegboard("install", setup.name, "--move")
        both = file.read_text() + t.config.read_text()
        t.check("The token is written nowhere", TOKEN not in both, both)
        note, tickets = t.turn(
            t.read("notes/read_note", {"title": "chores"}), t.call("tracker/tickets")
        ).results
        t.once("The local server's result", note, "dunlin")
        t.once("The remote server's result", tickets, "numbat")
        t.check("It lists only Pegboard", (names := listed()) == ["pegboard"], names)
        t.check("Nothing is wrong", (found := t.pegboard("doctor")) == [], found)

        # The host has written to its file since.
        expected = settings() | {setup.servers_key: own_servers}
        t.pegboard("uninstall", setup.name)
        t.check("Its settings are what they were", settings() == expected, settings())
        t.check("It lists its own", (names := listed()) == ["notes", "tracker"], names)
        t.check("pegboard.toml is gone", not t.config.exists(), t.config)
