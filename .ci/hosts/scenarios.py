"""What must work under each host."""

import html
import re
import socket
from collections.abc import Callable
from dataclasses import dataclass

from config_files import add_table
from sandbox import Stuck
from script import Call, Result, find
from servers import notes
from trial import Trial

from adapters import Host, codex


@dataclass
class Scenario:
    run: Callable[[Trial], None]
    modes: tuple[str, ...]
    applies: Callable[[Host], bool]


SCENARIOS: dict[str, Scenario] = {}


def scenario(
    *modes: str, applies: Callable[[Host], bool] = lambda host: True
) -> Callable[[Callable[[Trial], None]], None]:
    def register(run: Callable[[Trial], None]) -> None:
        SCENARIOS[run.__name__.replace("_", "-")] = Scenario(run, modes, applies)

    return register


NOTE = {"title": "shopping", "body": "jerboa"}


@scenario("search", "direct", "bare")
def everyday(t: Trial) -> None:
    """The model finds a tool, reads, writes, and gets each shape of result whole."""
    shapes = {
        "array": ["fossa", "gannet"],
        "both": ["bittern", "capybara"],
        "both_typed": ["bittern", "capybara"],
        "mirror": ["hoopoe"],
        "data_only": ["ibex"],
    }
    if t.mode == "direct" and t.host.program in ("claude", "codex"):
        # These show only the structured content, and its listed schema has no room for the text.
        shapes["both_typed"] = ["capybara"]
    reading = t.read("notes/read_note", {"title": "chores"})
    writing = t.call("notes/write_note", NOTE)
    searches = [Call("search_tools", {"query": "read a note"})] * (t.mode == "search")
    t.connect()
    turn = t.turn(
        reading, writing, *(t.call(f"notes/{name}") for name in shapes), *searches
    )
    read, written, *rest = turn.results

    for call in (*searches, reading, writing):
        tool = find(turn.tools, call.tool)
        t.check(
            f"{call.tool} is offered", tool, [tool.name for tool in turn.tools][::-1]
        )
        # Only our own tools ask to be loaded. A host may defer a server's, as it would without us.
        if tool and t.mode == "search":
            t.check(f"{call.tool} isn't deferred", not tool.deferred, tool)

    told = t.instructions()
    t.check(
        "There are instructions, of at most 2,000 characters",
        0 < len(told) <= 2000,
        told,
    )
    # Claude Code escapes angle brackets.
    prompt = html.unescape(turn.prompt)
    lost = [line for line in told.splitlines() if line.strip() not in prompt]
    t.check("No line of the instructions is lost", not lost, lost)
    if t.mode != "bare":
        t.check("The instructions name the server", "notes" in told, told)
    if searches:
        t.once("The search", rest[-1], "Read a note", notes.INSTRUCTIONS)
    else:
        t.check(
            "The model gets the server's instructions",
            notes.INSTRUCTIONS in turn.prompt,
            told,
        )

    t.once("The read", read, "dunlin")
    t.once("The write", written, "egret")
    for (name, words), result in zip(shapes.items(), rest):
        t.once(f"The result of {name}", result, *words)
    calls = [
        Call("read_note", {"title": "chores"}),
        Call("write_note", NOTE),
        *map(Call, shapes),
    ]
    t.check(
        "The server ran each call once",
        t.ran() == calls,
        [call.tool for call in t.ran()],
    )


# A host that shows structuredContent escapes the quotes.
CUT = re.compile(
    r"\[Cut at (?P<at>\d+) of (?P<of>\d+) characters\. "
    r'Read on with read_result\(id=\\*"(?P<id>[^"\\]+)\\*", offset=(?P<offset>\d+)\)\.\]'
)


def cut_line(result: Result) -> re.Match[str]:
    if line := CUT.search(result.text):
        return line
    raise LookupError("the earlier result has no line about a cut")


def read_on(result: Result) -> Call:
    line = cut_line(result)
    return Call("read_result", {"id": line["id"], "offset": int(line["offset"])})


def entries(result: Result) -> list[int]:
    return [int(number) for number in re.findall(r"entry(\d{4})", result.text)]


@scenario("search", "direct")
def long_result(t: Trial) -> None:
    """The model reads on in a result that was cut."""
    t.connect("--max-chars", "2000")
    turn = t.turn(
        t.call("notes/journal"),
        lambda got: read_on(got[0]),
        lambda got: Call(
            "read_result", {"id": cut_line(got[0])["id"], "contains": "entry1100"}
        ),
        t.call("notes/journal_typed"),
    )
    start, more, matching, typed = turn.results

    tool = find(turn.tools, "read_result")
    t.check(
        "read_result is offered, and isn't deferred", tool and not tool.deferred, tool
    )
    cuts = [(int(line["at"]), int(line["of"])) for line in CUT.finditer(start.text)]
    t.check(
        "One line says where the cut is",
        cuts == [(2000, len(notes.JOURNAL))],
        start.text[-300:],
    )
    t.check(
        "The start has the first 50 lines once",
        entries(start) == [*range(50)],
        start.text,
    )
    t.check(
        "Reading on gives the next 50 once",
        entries(more) == [*range(50, 100)],
        more.text,
    )
    found = entries(matching)
    t.check(
        "`contains` gives only its line",
        set(found) == {1100} and "entry1100 ..." in matching.text,
        matching.text,
    )
    found = entries(typed)
    is_start = 0 < len(found) <= 50 and found == [*range(len(found))]
    t.check(
        "structuredContent is cut too", is_start and CUT.search(typed.text), typed.text
    )
    t.check(
        "The server ran each call once",
        t.ran() == [Call("journal"), Call("journal_typed")],
        t.ran(),
    )


def waiting_id(t: Trial, result: Result) -> str:
    """The id of the one approval that waits, which the model must have been told how to get."""
    pending = t.pegboard("pending")
    if len(pending) != 1:
        raise Stuck(f"One approval should wait. Saw: {pending}")
    command = f"pegboard approve {pending[0]['id']}"
    t.check(f"The model is told of `{command}`", command in result.text, result.text)
    return str(pending[0]["id"])


@scenario("search", "direct")
def approval(t: Trial) -> None:
    """An approval outlives the host, and is good for one call."""
    add_table(t.config, "policy", {"ask": ["notes/write_note"]})
    t.connect()
    write = t.call("notes/write_note", NOTE)

    refused, retried = t.turn(write, write).results
    t.check("Nothing runs before the approval", not t.ran(), t.ran())
    t.check(
        "The model is told what to run",
        "pegboard approve" in refused.text,
        refused.text,
    )
    first = waiting_id(t, refused)
    t.check("A retry gets the same id", first in retried.text, retried.text)

    status, shown = t.at_terminal("approve", first, typed="yes")
    t.check("`approve` succeeds", status == 0, shown)
    t.check(
        "`approve` shows the call",
        "write_note" in shown and NOTE["body"] in shown,
        shown,
    )
    t.check("`approve` itself runs nothing", not t.ran(), t.ran())

    written, again = t.turn(write, write).results
    t.once("The approved call", written, "egret")
    t.check("The server ran it once", t.ran() == [Call("write_note", NOTE)], t.ran())
    t.check(
        "Another call needs a new approval", waiting_id(t, again) != first, again.text
    )


@scenario("search", "direct")
def restart(t: Trial) -> None:
    """The model is told once of each restart, whatever the shape of the next result."""
    t.connect()
    crash = t.call("notes/crash")
    read = t.read("notes/read_note", {"title": "chores"})
    results = t.turn(
        *(read, crash, read, read),
        *(crash, t.call("notes/mirror"), read),
        *(crash, t.call("notes/both_typed"), read, read),
    ).results

    told = [0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0]
    if t.mode == "direct" and t.host.program in ("claude", "codex"):
        # These show only the structured content, and its listed schema has no room for the notice.
        told[-3:] = [0, 1, 0]
    notice = "notes was restarted (its process exited with status 3)"
    counts = [result.text.count(notice) for result in results]
    t.check(
        "The model gets each notice once, as soon as it can", counts == told, counts
    )
    t.once("The text after a restart", results[2], "dunlin")
    t.once("The data after a restart", results[5], "hoopoe")
    t.once("The typed data after a restart", results[8], "capybara")
    t.check("The server ran each call once", len(t.ran()) == len(told), t.ran())


@scenario("search", "direct", "bare", applies=lambda host: host.declares_roots)
def roots(t: Trial) -> None:
    """The real server-filesystem, started with no folder, works in the host's."""
    note = t.project / "note.txt"
    note.write_text("kakapo")
    t.connect(files=["mcp-server-filesystem"])
    # The read comes first: a model's first call mustn't overtake the server's request for roots.
    read, allowed = t.turn(
        t.call("files/read_text_file", {"path": str(note)}),
        t.call("files/list_allowed_directories"),
    ).results
    t.once("The file", read, "kakapo")
    t.once("The list of folders", allowed, str(t.project))


@scenario("search", applies=lambda host: host is codex)
def unset_variable(t: Trial) -> None:
    """The model learns which variable a server lacks. In direct mode it would have no tool to call."""
    t.connect()
    # The person has set this one, but Codex doesn't pass it on.
    t.env["DIARY_KEY"] = "made-up-key"
    t.add_server("diary", ["true", "${DIARY_KEY}"])
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/mcp"
        entry = {"url": url, "bearer_token_env_var": "TRACKER_TOKEN"}
        add_table(t.home / codex.CONFIG, "mcp_servers.tracker", entry)
        searched, diary, tracker = t.turn(
            Call("search_tools", {"query": "list tickets"}),
            t.call("diary/list"),
            t.call("tracker/list"),
        ).results
    for name, called in (("DIARY_KEY", diary), ("TRACKER_TOKEN", tracker)):
        t.check(f"A search names {name}", name in searched.text, searched.text)
        t.check(f"A call names {name}", name in called.text, called.text)
