"""How to set up and run each host. Each module here is a `Host`."""

from pathlib import Path
from typing import Protocol

from apis import Api

KEY = "made-up-key"


class Host(Protocol):
    program: str
    declares_roots: bool

    @property
    def api(self) -> Api: ...

    def add_server(self, home: Path, name: str, command: list[str]) -> None:
        """Adds a server to the user's config."""

    def prepare_turn(
        self, home: Path, project: Path, url: str, writers: list[str]
    ) -> tuple[list[str], dict[str, str]]:
        """The arguments and variables of one headless turn against the model at `url`.

        The server `pegboard` may run its read-only tools unasked, and those in `writers`.
        """
