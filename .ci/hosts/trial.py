"""What a scenario is written with: one host, in one mode, in a sandbox."""

import json
from pathlib import Path

import servers
from model import scripted
from sandbox import Sandbox, Stuck
from script import Call, Json, Result, Step, Turn
from servers import notes

from adapters import Host


class Trial(Sandbox):
    """`mode` is the gateway's, or `bare` for a host that starts the server by itself."""

    def __init__(self, binary: str, folder: Path, host: Host, mode: str) -> None:
        super().__init__(binary, folder)
        self.host, self.mode = host, mode
        self.record = folder / "ran.jsonl"
        self.turns = 0

    def connect(self, *flags: str, **others: list[str]) -> None:
        """Gives the host a gateway with these flags. Its servers are `others`, or else `notes`."""
        behind = others or {"notes": servers.command("notes", self.record)}
        if self.mode == "bare":
            [self.command] = behind.values()
        else:
            for name, command in behind.items():
                self.add_server(name, command)
            # A saved catalogue keeps a slow start from leaving the first list empty.
            self.pegboard("tools")
            self.command = [self.binary, "serve", "--mode", self.mode, *flags]
            # A host wouldn't say why the gateway failed to start.
            self.instructions()
        self.host.add_server(self.home, "pegboard", self.command)

    def call(
        self, tool: str, arguments: Json | None = None, through: str = "call_tool"
    ) -> Call:
        """How the model calls `server/tool` in this mode."""
        server, name = tool.split("/")
        if self.mode == "search":
            return Call(
                through, {"server": server, "name": name, "arguments": arguments or {}}
            )
        return Call(
            name if self.mode == "bare" else f"{server}_{name}", arguments or {}
        )

    def read(self, tool: str, arguments: Json | None = None) -> Call:
        return self.call(tool, arguments, through="call_read_tool")

    def turn(self, *steps: Step) -> Turn:
        """Runs the host until it exits."""
        self.turns += 1
        writers = sorted({self.call(f"notes/{name}").tool for name in notes.WRITERS})
        with scripted(self.host.api, list(steps)) as model:
            arguments, env = self.host.prepare_turn(
                self.home, self.project, model.url, writers
            )
            try:
                said = self.run([self.host.program, *arguments], env)
            finally:
                kept = self.folder / f"requests-{self.turns}.json"
                kept.write_text(json.dumps(model.requests, indent=1))
        if not model.turn:
            raise Stuck(f"The host ended before the script did: {said[-600:]!r}")
        return model.turn

    def ran(self) -> list[Call]:
        """Every call that `notes` has run."""
        lines = self.record.read_text().splitlines() if self.record.exists() else []
        return [Call(*json.loads(line)) for line in lines]

    def instructions(self) -> str:
        """What the host's server gives in a handshake."""
        client = {"name": "test", "version": "1"}
        params = {
            "protocolVersion": "2025-11-25",
            "capabilities": {},
            "clientInfo": client,
        }
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
        with self.converse(self.command) as ask:
            return str(ask(request)["result"].get("instructions", ""))

    def once(self, what: str, result: Result, *words: str) -> None:
        holds = all(result.text.count(word) == 1 for word in words)
        self.check(f"{what} has {' and '.join(words)} once", holds, result.text)
