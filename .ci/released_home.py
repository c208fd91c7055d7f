"""Has the release write a home folder, and shows that today's binary uses each record in it.

usage: released_home.py RELEASED_BINARY TODAYS_BINARY

A check runs with the release up to its `yield`, and with today's binary after it.
"""

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import traceback
import urllib.request
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Check = Generator[None, None, None]

TESTS = Path(__file__).resolve().parent.parent / "apps/cli/tests"
EVERYTHING = Path(os.environ["REAL_SERVERS"], "node_modules/.bin/mcp-server-everything")
SECONDS = "120"
CURL = "curl --silent --noproxy * --output /dev/null"


class User:
    """Someone with a scratch home, whose `pegboard` is a link that an upgrade moves."""

    def __init__(self, root: Path, variable: str) -> None:
        self.root, self.home = root, root / "home"
        self.home.mkdir()
        (root / "bin").mkdir()
        self.env = {
            "HOME": str(self.home),
            variable: str(self.home),
            "PATH": f"{root / 'bin'}:{os.environ['PATH']}",
            "BROWSER": f"{CURL} --location %s",
            "PEGBOARD_SEARCH_MODEL_DIR": os.environ["PEGBOARD_SEARCH_MODEL_DIR"],
            "PEGBOARD_SEARCH_RANKER": "bm25f",
        }

    def install(self, binary: str) -> None:
        (self.root / "bin/pegboard").unlink(missing_ok=True)
        (self.root / "bin/pegboard").symlink_to(Path(binary).resolve())

    def start(self, line: str, **options: Any) -> subprocess.Popen[str]:
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options = {"cwd": self.root, "stdin": subprocess.DEVNULL, **pipes, **options}
        command = ["timeout", SECONDS, "pegboard", *shlex.split(line)]
        return subprocess.Popen(command, env=self.env, text=True, **options)

    def run(self, line: str, status: int = 0, **options: Any) -> str:
        process = self.start(line, **options)
        out, error = process.communicate()
        assert process.returncode == status, f"{line}\n{out}\n{error}"
        return out.strip()

    def json(self, line: str, status: int = 0, **options: Any) -> Any:
        return json.loads(self.run(f"--json {line}", status, **options))

    def column(self, line: str, key: str, **options: Any) -> list[Any]:
        return [row[key] for row in self.json(line, **options)]

    @contextmanager
    def gateway(self, line: str) -> Iterator[tuple[str, str]]:
        """Gives its URL and its mode."""
        with self.start(f"{line} --http 127.0.0.1:0") as process:
            try:
                said = (
                    re.search(r"(http://\S+) in (\w+)", s) for s in process.stderr or ()
                )
                found = next(filter(None, said), None)
                assert found, f"{line}: the gateway didn't start"
                yield found[1], found[2]
            finally:
                process.terminate()
                process.communicate()

    def files(self, pattern: str) -> dict[Path, int]:
        """When each was written."""
        return {path: path.stat().st_mtime_ns for path in self.home.rglob(pattern)}

    @contextmanager
    def starting_no_server(self) -> Iterator[None]:
        (self.root / "starts").write_text("")
        yield
        assert not (self.root / "starts").read_text(), "a server was started"


def ask(url: str, method: str, token: str = "", **params: Any) -> Any:
    """One request to a gateway, and its result."""
    params["_meta"] = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {"form": {}}},
    }
    headers = {
        "Accept": "application/json, text/event-stream",
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Mcp-Method": method,
        "Mcp-Protocol-Version": "2026-07-28",
    } | ({"Mcp-Name": params["name"]} if "name" in params else {})
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body.encode(), headers)) as response:
        reply = json.load(response)
    assert "result" in reply, reply
    return reply["result"]


def set_up(user: User, sdk: str, guarded: str) -> None:
    """Comes first, since a server's entry is part of the names of its records."""
    logged = 'sh -c \'echo >> starts; echo "starting up" >&2; exec "$@"\' sh'
    user.run(f"add modern -- {logged} pegboard --demo serve")
    # The value is in a tool's description, where the catalogue holds a mark instead.
    user.run(f"add legacy --env 'WORDS=Echoes back' -- {logged} {EVERYTHING}")
    user.run(f"add sdk {sdk} --header 'X-Team: ${{TEAM:-gardeners}}'")
    for name in ("signed-in", "expired", "signed-out"):
        user.run(f"add {name} {guarded}")
    with open(user.json("add broken -- false")["file"], "a") as file:
        file.write("[policy]\nask = ['sdk/locate']\n[diagnostics]\nenabled = true\n")


def settings(user: User) -> Check:
    names = user.column("servers", "name")
    yield
    assert user.column("servers", "name") == names
    assert "Echoes back" in user.run("call legacy/get-env")


def sign_ins(user: User) -> Check:
    user.run("login expired")
    expired = user.run("call expired/token")
    (path,) = (path for path in user.files("oauth/*") if not path.suffix)
    record = json.loads(path.read_text())
    record["tokens"]["renewAt"] = 1
    path.write_text(json.dumps(record))
    user.run("login signed-in")
    token = user.run("call signed-in/token")
    yield
    assert user.run("call signed-in/token") == token
    assert user.run("call expired/token") != expired


def catalogues(user: User) -> Check:
    lines = [
        "tools modern",
        "tools legacy",
        "tools sdk",
        "tools signed-in",
        "skills list modern",
    ]
    listed = [user.column(line, "description") for line in lines]

    # A list is saved again once it has a pin, so its file's time proves nothing.
    def saved_lists() -> dict[Path, tuple[Any, Any]]:
        paths = (path for path in user.files("catalogue/*") if not path.suffix)
        # A secret's mark has control characters.
        records = {path: json.loads(path.read_text(), strict=False) for path in paths}
        return {
            path: (record.get("listedAt"), record.get("items"))
            for path, record in records.items()
        }

    yield
    saved = saved_lists()
    assert any(listed_at for listed_at, _ in saved.values())
    with user.starting_no_server():
        assert [user.column(line, "description") for line in lines] == listed
    assert saved_lists() == saved, "a server was listed again"


def gateway_lists(user: User) -> Check:
    def lists() -> list[list[str]]:
        keys = {
            "prompts/list": "prompts",
            "resources/list": "resources",
            "resources/templates/list": "resourceTemplates",
        }
        with user.gateway("serve --no-auth") as (url, _):
            found = [ask(url, method)[key] for method, key in keys.items()]
        return [[item["name"] for item in items] for items in found]

    # A gateway doesn't wait long for a server, so a busy machine needs more tries.
    tries = (lists() for _ in range(10))
    listed = next(this for this in tries if all(this) and this == lists())
    yield
    with user.starting_no_server():
        assert lists() == listed


def cached(user: User, pattern: str, line: str, wanted: str) -> Check:
    """`line` prints `wanted` first, from files that it would otherwise write again."""
    assert user.run(line).startswith(wanted)
    yield
    saved = user.files(pattern)
    assert user.run(line).startswith(wanted)
    assert saved and user.files(pattern) == saved, "it was written again"
    # A binary that never looks there would leave the files alone too.
    for path in saved:
        path.unlink()
    user.run(line)
    assert user.files(pattern), "it is kept somewhere else now"


def vectors(user: User) -> Check:
    line = "--demo search boiling water degrees --ranker hybrid"
    return cached(user, "vectors/*", line, "demo/convert_temperature")


def tantivy_index(user: User) -> Check:
    line = "--demo search kelvin --ranker tantivy"
    return cached(user, "tantivy-1/[!.]*", line, "demo/convert_temperature")


def skill_files(user: User) -> Check:
    line = "skills show modern reduce-fraction example.md"
    return cached(user, "skill-file/*", line, "84/126")


def pending(user: User, kind: str, call: str) -> Any:
    request = user.json(f"call {call}", status=4)["pending"]
    assert request["kind"] == kind
    return request


def pending_approval(user: User) -> Check:
    request = pending(user, "approval", "sdk/locate region=oslo shard=7")
    yield
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    assert (
        user.run(f"resume {request['id']}", stdin=terminal, stderr=terminal) == "oslo/7"
    )


def pending_input(user: User) -> Check:
    request = pending(user, "input", "sdk/greet")
    yield
    assert user.run(f"resume {request['id']} name=Ada") == "Hello, Ada"


def pending_sign_in(user: User) -> Check:
    request = pending(user, "authorization", "signed-out/token")
    yield
    browser = [*CURL.split(), "--write-out", "%{redirect_url}", request["url"]]
    redirect = subprocess.check_output(browser, text=True)
    assert "token" in user.run(f"resume {request['id']} 'url={redirect}'")


def trust(user: User) -> Check:
    project = user.root / "project"
    project.mkdir()
    (project / ".env").write_text("COLOUR=green\n")
    (project / "pegboard.toml").write_text(
        "servers.own = { command = 'pegboard', args = ['--demo', 'serve'], env_file = '.env' }"
    )
    user.run("call own/demo_add a=1 b=2", status=5, cwd=project)
    user.run("trust --yes", cwd=project)
    yield
    assert user.run("call own/demo_add a=1 b=2", cwd=project) == "3"


def token(user: User) -> Check:
    secret = user.json("token create adder --grant tools/demo/add --expires 30d")[
        "token"
    ]
    expiry = user.column("token list", "expiresAt")[0]
    yield
    assert expiry in user.column("token list", "expiresAt")
    with user.gateway("--demo serve --mode direct") as (url, _):
        tools = ask(url, "tools/list", secret)["tools"]
    assert [tool["name"] for tool in tools] == ["demo_add"]


def key(user: User) -> Check:
    secret = user.json("token create greeter --grant tools/sdk/greet")["token"]
    with user.gateway("serve --mode direct") as (url, _):
        asked = ask(url, "tools/call", secret, name="sdk_greet")
    yield
    answer = {"action": "accept", "content": {"name": "Ada"}}
    with user.gateway("serve --mode direct") as (url, _):
        result = ask(
            url,
            "tools/call",
            secret,
            name="sdk_greet",
            requestState=asked["requestState"],
            inputResponses=dict.fromkeys(asked["inputRequests"], answer),
        )
    assert result["content"][0]["text"] == "Hello, Ada"


def itself(user: User) -> Check:
    (user.root / "itself.toml").write_text(
        "servers.me = { command = 'pegboard', args = ['--config', 'itself.toml', 'serve'] }"
    )
    line = "--config itself.toml serve --no-auth"
    with user.gateway(line) as (url, mode):
        assert mode == "search"
        assert any(ask(url, "tools/list") and user.files("itself/*") for _ in range(10))
    yield
    with user.gateway(line) as (_, mode):
        assert mode == "direct"


def skill_receipts(user: User) -> Check:
    folder = Path(user.json("skills pull modern reduce-fraction")["path"])
    yield
    assert user.column("skills verify", "path") == [str(folder)]
    (folder / "example.md").write_text("edited")
    assert user.column("skills verify", "edited", status=5) == [["example.md"]]


def logs(user: User) -> Check:
    def answer(call: str) -> Any:
        found = user.json(f"call diagnostics/{call}")["structuredContent"]
        assert found["coverage"]["malformed"] == 0, call
        return found

    user.run("call modern/demo_factorize number=6")
    with user.gateway("serve --no-auth --mode direct") as (url, _):
        ask(url, "tools/list")
    searches = [
        "log_search source=access contains=demo_factorize",
        "log_search source=pegboard contains=broken",
        "log_search source=stderr/modern contains=starting",
    ]
    newest = [answer(search)["records"][0] for search in searches]
    yield
    for search, record in zip(searches, newest):
        records = answer(search)["records"]
        assert any(record.items() <= found.items() for found in records), search
    assert "modern/demo_factorize" in str(answer("access_summary source=access"))


CHECKS = [
    settings,
    sign_ins,
    gateway_lists,
    vectors,
    tantivy_index,
    pending_approval,
    pending_input,
    pending_sign_in,
    trust,
    token,
    key,
    itself,
    skill_files,
    skill_receipts,
    logs,
    # Last, since a gateway is offered more tools than a command, and saves those.
    catalogues,
]


@contextmanager
def listening(root: Path, script: str, argument: str) -> Iterator[str]:
    # The time limit stops it even if this script is killed.
    command = ["timeout", "--kill-after=5", "1800"]
    command += [sys.executable, str(TESTS / script), argument]
    env = os.environ | {"HOME": str(root), "FASTMCP_CHECK_FOR_UPDATES": "off"}
    with subprocess.Popen(
        command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as server:
        try:
            assert server.stdout
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/mcp"
        finally:
            server.terminate()


def upgrade(user: User, released: str, today: str) -> bool:
    with (
        listening(user.root, "sdk_server.py", "http") as sdk,
        listening(user.root, "fastmcp_server.py", "oauth") as guarded,
    ):
        user.install(released)
        set_up(user, sdk, guarded)
        checks = {check.__name__: check(user) for check in CHECKS}
        for check in checks.values():
            next(check)
        written = user.home.rename(user.root / "written")

        user.install(today)
        passed = True
        for name, check in checks.items():
            # Each gets its own copy, or it might use a record that an earlier one wrote anew.
            shutil.copytree(written, user.home)
            try:
                next(check, None)
                print(f"  {name}: ok")
            except Exception:  # noqa: BLE001
                print(f"  {name}: FAILED\n{traceback.format_exc()}")
                passed = False
            shutil.rmtree(user.home)
        return passed


def main(released: str, today: str) -> int:
    passed = []
    for variable in ("HOME", "PEGBOARD_HOME"):
        print(f"Folders under {variable}")
        with tempfile.TemporaryDirectory() as root:
            passed.append(upgrade(User(Path(root), variable), released, today))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
