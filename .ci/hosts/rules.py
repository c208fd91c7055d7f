"""What a client's own files forbid, Pegboard refuses too.

Each scenario gives the client its own servers, with no gateway. Its model calls every tool, then
`pegboard call` does, and the servers record which calls arrived.
"""

import re
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import servers
from config_files import add_table, append, merge_json
from sandbox import PATIENCE, Stuck
from scenarios import scenario
from script import Call, Json
from servers.gated import TOOLS
from trial import Trial

from adapters import Host, claude, gemini

PORT = 8931


def under(wanted: Host) -> Callable[[Callable[[Trial], None]], None]:
    return scenario("rules", applies=lambda host: host is wanted)


def command(t: Trial, name: str) -> list[str]:
    return servers.command("gated", name, t.record)


def entry(t: Trial, name: str, **more: object) -> Json:
    program, *arguments = command(t, name)
    return {"command": program, "args": arguments, **more}


def add(t: Trial, *names: str) -> list[str]:
    for name in names:
        t.host.add_server(t.home, name, command(t, name))
    return list(names)


def take_record(t: Trial) -> dict[str, Json]:
    """The variables of each `server/tool` that has run since the last time."""
    ran = {call.tool: call.arguments for call in t.ran()}
    t.record.unlink(missing_ok=True)
    return ran


def flat(name: str) -> str:
    """As Claude Code spells it for its model."""
    return re.sub(r"[^\w-]", "_", name)


def compare(
    t: Trial, names: list[str], refused: list[str], variables: tuple[str, ...] = ()
) -> None:
    """`refused` has servers and `server/tool`s. All else must run, with the same `variables`."""
    tools = [(name, tool) for name in names for tool in TOOLS]
    if t.host is claude:
        allow = [flat(f"mcp__{name}") for name in [*names, "plugin:kit:kitted"]]
        merge_json(t.home / ".claude/settings.json", {"permissions": {"allow": allow}})
        calls = [flat(f"{name}__{tool}") for name, tool in tools]
    else:
        calls = [f"{name}_{tool}" for name, tool in tools]
    try:
        t.turn(*map(Call, calls))
    except Stuck as stuck:
        # A model that is offered no tool at all answers at once.
        if refused != names or "Done." not in str(stuck):
            raise
    theirs = take_record(t)

    t.pegboard("trust", "--yes")
    for name, tool in tools:
        call, nowhere = [t.binary, "call", f"{name}/{tool}"], subprocess.DEVNULL
        with t.start(call, stdout=nowhere, stderr=nowhere) as process:
            process.wait(PATIENCE)
    ours = take_record(t)

    expected = {
        f"{name}/{tool}"
        for name, tool in tools
        if name not in refused and f"{name}/{tool}" not in refused
    }
    for who, ran in (("The client", set(theirs)), ("Pegboard", set(ours))):
        t.check(f"{who} refuses what is forbidden", ran <= expected, ran - expected)
        t.check(f"{who} runs the rest", ran >= expected, expected - ran)
    for variable in variables:
        given = [
            {tool: ran[tool].get(variable) for tool in ran} for ran in (theirs, ours)
        ]
        t.check(f"Both give the same {variable}", given[0] == given[1], given)


@contextmanager
def remote(t: Trial, name: str) -> Iterator[str]:
    """The URL of a server like the others, which a gateway puts on HTTP."""
    config = t.folder / "remote.toml"
    add_table(config, f"servers.{name}", entry(t, name, prefix=False))
    serve = ["serve", "--mode", "direct", "--no-auth", "--http", str(PORT)]
    with t.start(
        [t.binary, "--config", str(config), *serve], stderr=subprocess.DEVNULL
    ):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", PORT)) == 0:
                    break
            time.sleep(0.1)
        else:
            raise Stuck("The remote server didn't start")
        yield f"http://127.0.0.1:{PORT}/mcp"


def private_etc(t: Trial) -> Path:
    """A folder whose files the trial's programs, and no others, see in a read-only /etc."""
    etc = t.folder / "etc"
    etc.mkdir(exist_ok=True)
    mount = 'mount -t overlay overlay -o "ro,lowerdir=$0:/etc" /etc && exec "$@"'
    t.launcher = ["unshare", "--mount", "sh", "-c", mount, str(etc)]
    return etc


def claude_settings(root: Path, settings: Json, name: str = "settings.json") -> None:
    merge_json(root / ".claude" / name, settings)


@under(claude)
def denied_servers(t: Trial) -> None:
    names = add(t, "free", "named", "run", "shared", "local", "toggled")
    with remote(t, "web") as url:
        listed = {
            "mcpServers": {"web": {"type": "http", "url": url}},
            "projects": {str(t.project): {"disabledMcpServers": ["toggled"]}},
        }
        merge_json(t.home / ".claude.json", listed)
        denied = [
            {"serverName": "named"},
            {"serverCommand": command(t, "run")},
            {"serverCommand": command(t, "free")[:-1]},
            {"serverUrl": "http://127.0.0.1:*"},
        ]
        claude_settings(t.home, {"deniedMcpServers": denied})
        claude_settings(t.project, {"deniedMcpServers": [{"serverName": "shared"}]})
        local = {"deniedMcpServers": [{"serverName": "local"}]}
        claude_settings(t.project, local, "settings.local.json")
        compare(t, [*names, "web"], [*names[1:], "web"])


@under(claude)
def allowed_names(t: Trial) -> None:
    names = add(t, "mine", "shared", "unlisted")
    claude_settings(t.home, {"allowedMcpServers": [{"serverName": "mine"}]})
    claude_settings(t.project, {"allowedMcpServers": [{"serverName": "shared"}]})
    compare(t, names, ["unlisted"])


@under(claude)
def allowed_commands(t: Trial) -> None:
    """Once the list has a command, a name no longer admits a local server."""
    names = add(t, "run", "named")
    with remote(t, "web") as url:
        listed = {"mcpServers": {"web": {"type": "http", "url": url}}}
        merge_json(t.home / ".claude.json", listed)
        allowed = [
            {"serverCommand": command(t, "run")},
            {"serverName": "named"},
            {"serverUrl": "http://127.0.0.1:*/*"},
        ]
        claude_settings(t.home, {"allowedMcpServers": allowed})
        compare(t, [*names, "web"], ["named"])


@under(claude)
def denied_tools(t: Trial) -> None:
    names = add(t, "plain", "whole", "starred", "my.files", "globbed", "asks")
    deny = [
        "mcp__plain__admin_delete",
        "mcp__whole",
        "mcp__starred__*",
        "mcp__my_files__look",
        "*globbed__lo*",
    ]
    ask = ["mcp__asks__look"]
    claude_settings(t.home, {"permissions": {"deny": deny, "ask": ask}})
    looks = [f"{name}/look" for name in names[3:]]
    compare(t, names, ["plain/admin.delete", "whole", "starred", *looks])


@under(claude)
def denied_everything(t: Trial) -> None:
    names = add(t, "any")
    claude_settings(t.home, {"permissions": {"deny": ["*"]}})
    compare(t, names, names)


@under(claude)
def managed_settings(t: Trial) -> None:
    names = add(t, "free", "dropped", "unlisted")
    settings = {
        "permissions": {"deny": ["mcp__free__look"]},
        "allowedMcpServers": [{"serverName": "free"}, {"serverName": "dropped"}],
        "allowManagedMcpServersOnly": True,
    }
    managed = private_etc(t) / "claude-code"
    merge_json(managed / "managed-settings.json", settings)
    dropped = {"deniedMcpServers": [{"serverName": "dropped"}]}
    merge_json(managed / "managed-settings.d/10-team.json", dropped)
    claude_settings(t.home, {"allowedMcpServers": [{"serverName": "unlisted"}]})
    compare(t, names, ["free/look", "dropped", "unlisted"])


@under(claude)
def managed_servers(t: Trial) -> None:
    add(t, "own")
    listed = {"mcpServers": {"team": entry(t, "team")}}
    merge_json(private_etc(t) / "claude-code/managed-mcp.json", listed)
    compare(t, ["own", "team"], ["own"])


@under(claude)
def only_plugins(t: Trial) -> None:
    names = add(t, "own")
    settings = {"strictPluginOnlyCustomization": ["mcp"]}
    merge_json(private_etc(t) / "claude-code/managed-settings.json", settings)
    compare(t, names, names)


@under(claude)
def plugins_and_variables(t: Trial) -> None:
    market = t.folder / "market"
    plugins = [{"name": name, "source": f"./{name}"} for name in ("kit", "idle")]
    listing = {"name": "shop", "owner": {"name": "test"}, "plugins": plugins}
    merge_json(market / ".claude-plugin/marketplace.json", listing)
    for plugin, server in (("kit", "kitted"), ("idle", "idler")):
        merge_json(market / plugin / ".claude-plugin/plugin.json", {"name": plugin})
        env = {"FILLED": "${CLAUDE_PLUGIN_ROOT} ${CLAUDE_PLUGIN_DATA} ${SHADE}"}
        merge_json(market / plugin / ".mcp.json", {server: entry(t, server, env=env)})
    t.run(["claude", "plugin", "marketplace", "add", str(market)])
    t.run(["claude", "plugin", "install", "kit@shop"])
    t.run(["claude", "plugin", "install", "idle@shop"])
    t.run(["claude", "plugin", "disable", "idle@shop"])

    own = entry(t, "own", env={"FILLED": "${SHADE}"})
    merge_json(t.home / ".claude.json", {"mcpServers": {"own": own}})
    t.env["SHADE"] = "from the shell"
    deny = ["mcp__plugin_kit_kitted__look"]
    claude_settings(t.home, {"env": {"SHADE": "teal"}, "permissions": {"deny": deny}})
    variables = ("FILLED", "SHADE", "CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT")
    compare(t, ["own", "kitted", "idler"], ["kitted/look", "idler"], variables)


def policy(t: Trial, file: str, *rules: Json) -> None:
    for rule in rules:
        defaults = {"decision": "deny", "priority": 100}
        add_table(t.home / ".gemini/policies" / file, "[rule]", defaults | rule)


@under(gemini)
def switches(t: Trial) -> None:
    names = add(t, "free", "Toggled", "excluded", "system")
    enablement = {"toggled": {"enabled": False}, "free": {"enabled": True}}
    merge_json(t.home / ".gemini/mcp-server-enablement.json", enablement)
    settings = {"mcp": {"excluded": ["excluded"]}, "tools": {"exclude": ["look"]}}
    merge_json(t.home / gemini.CONFIG, settings)
    system = {"mcp": {"excluded": ["system"]}}
    merge_json(private_etc(t) / "gemini-cli/settings.json", system)
    compare(t, names, ["free/look", *names[1:]])


@under(gemini)
def policies(t: Trial) -> None:
    names = add(t, "paired", "flat", "whole", "wholesale", "outranked", "plan", "alone")
    policy(
        t,
        "tools.toml",
        {"mcpName": "paired", "toolName": ["admin.delete"]},
        {"toolName": "mcp_flat_look"},
        {"toolName": "mcp_whole_*"},
        {"mcpName": "outranked", "toolName": "*"},
        {"mcpName": "plan", "toolName": "*", "modes": ["plan"]},
    )
    allow = {"decision": "allow", "priority": 200}
    policy(t, "allow.toml", {"mcpName": "outranked", "toolName": "look"} | allow)
    policy(t, "incomplete.toml", {"mcpName": "alone"})
    admin = {"mcpName": "flat", "toolName": "admin.delete"}
    rule = admin | {"decision": "deny", "priority": 1}
    add_table(private_etc(t) / "gemini-cli/policies/team.toml", "[rule]", rule)
    policy(t, "allow.toml", admin | allow)
    refused = ["paired/admin.delete", "flat", "whole", "outranked/admin.delete"]
    compare(t, names, refused)


@under(gemini)
def core_tools(t: Trial) -> None:
    """A list of core tools shuts out the servers' too, but for those that a rule allows."""
    names = add(t, "listed", "unlisted")
    tools = {"core": ["glob"], "allowed": ["mcp_listed_look"]}
    merge_json(t.home / gemini.CONFIG, {"tools": tools})
    compare(t, names, ["listed/admin.delete", "unlisted"])


@under(gemini)
def extensions_and_variables(t: Trial) -> None:
    extensions = t.home / ".gemini/extensions"
    for name, server in (("kit", "kitted"), ("idle", "idler")):
        env = {"FILLED": "${extensionPath}${/}${workspacePath}"}
        listed = {server: entry(t, server, env=env)}
        manifest = {"name": name, "version": "1.0.0", "mcpServers": listed}
        merge_json(extensions / name / "gemini-extension.json", manifest)
    t.run(["gemini", "extensions", "disable", "idle", "--scope", "workspace"])

    own = entry(t, "own", env={"FILLED": "$SHADE $TONE $DOCS_TOKEN"})
    merge_json(t.home / gemini.CONFIG, {"mcpServers": {"own": own}})
    append(t.home / ".gemini/.env", "SHADE=teal\nTONE=dark\nDOCS_TOKEN=made-up\n")
    t.env["TONE"] = "from the shell"
    variables = ("FILLED", "SHADE", "TONE", "DOCS_TOKEN")
    compare(t, ["own", "kitted", "idler"], ["idler"], variables)
