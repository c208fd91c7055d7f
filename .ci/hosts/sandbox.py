"""A scratch home and project, the programs that run there, and the checks made on them."""

import json
import os
import pty
import select
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from config_files import add_table
from script import Json

PATIENCE = 240
NODE_MODULES = Path(os.environ["NODE_MODULES"])


class Stuck(Exception):
    """The scenario can't go on."""


class Sandbox:
    def __init__(self, binary: str, folder: Path) -> None:
        self.binary, self.folder = binary, folder
        self.home, self.project = folder / "home", folder / "project"
        # Not under PEGBOARD_HOME, which Codex wouldn't pass on.
        self.config = self.home / ".config/pegboard/pegboard.toml"
        for made in (self.home, self.project, folder / "tmp"):
            made.mkdir()
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(folder / "tmp"),
            "PATH": f"{NODE_MODULES / '.bin'}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
        }
        self.launcher: list[str] = []
        self.passed = 0
        self.failures: list[str] = []

    def check(self, claim: str, holds: object, seen: object) -> None:
        """A failure doesn't end the scenario, so that one slow turn can answer many questions."""
        if holds:
            self.passed += 1
        else:
            self.failures.append(f"{claim}. Saw: {seen!r:.400}")

    def add_server(self, name: str, command: list[str], **more: str) -> None:
        entry = {"command": command[0], "args": command[1:], **more}
        add_table(self.config, f"servers.{name}", entry)

    @contextmanager
    def start(
        self, command: list[str], env: dict[str, str] | None = None, **streams: Any
    ) -> Iterator["subprocess.Popen[str]"]:
        """Whatever the program leaves running is ended with it."""
        with subprocess.Popen(
            self.launcher + command,
            cwd=self.project,
            env=self.env | (env or {}),
            text=True,
            start_new_session=True,
            **streams,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, command: list[str], env: dict[str, str] | None = None) -> str:
        """The stdout of a program that must succeed."""
        # Files, since a pipe stays open while any child of the program lives.
        stdout, stderr = self.folder / "stdout", self.folder / "stderr"
        with (
            stdout.open("w") as out,
            stderr.open("w") as err,
            self.start(
                command, env, stdin=subprocess.DEVNULL, stdout=out, stderr=err
            ) as process,
        ):
            status = process.wait(PATIENCE)
        if status:
            said = (stdout.read_text() + stderr.read_text())[-600:]
            raise Stuck(f"{Path(command[0]).name} exited with {status}: {said!r}")
        return stdout.read_text()

    @contextmanager
    def converse(self, command: list[str]) -> Iterator[Callable[[Json], Json]]:
        """For a program that answers each line of JSON with another."""
        pipe, log = subprocess.PIPE, self.folder / "stderr"
        with (
            log.open("w") as err,
            self.start(command, stdin=pipe, stdout=pipe, stderr=err) as process,
        ):

            def ask(request: Json) -> Json:
                assert process.stdin and process.stdout
                print(json.dumps(request), file=process.stdin, flush=True)
                ready = select.select([process.stdout], [], [], PATIENCE)[0]
                if not (line := ready and process.stdout.readline()):
                    raise Stuck(f"No answer to {request}: {log.read_text()[-600:]!r}")
                return dict(json.loads(line))

            yield ask

    def pegboard(self, *arguments: str) -> Any:
        return json.loads(self.run([self.binary, "--json", *arguments]))

    def at_terminal(self, *arguments: str, typed: str) -> tuple[int, str]:
        """Runs Pegboard as a person would. Gives its exit status, and what it showed."""
        ours, theirs = pty.openpty()
        # A session's leader that opens a terminal gets it as /dev/tty.
        attach = ["sh", "-c", f'exec "$@" <>{os.ttyname(theirs)} >&0 2>&0', "-"]
        with self.start([*attach, self.binary, *arguments]) as process:
            shown = b""
            # Typing waits for a pause in the output, since a prompt may discard what came before it.
            while (
                process.poll() is None
                and select.select([ours], [], [], 1 if shown else PATIENCE)[0]
            ):
                shown += os.read(ours, 65536)
            os.write(ours, f"{typed}\n".encode())
            try:
                status = process.wait(PATIENCE)
                while select.select([ours], [], [], 0)[0]:
                    shown += os.read(ours, 65536)
            finally:
                os.close(ours)
                os.close(theirs)
        return status, shown.decode(errors="replace")
