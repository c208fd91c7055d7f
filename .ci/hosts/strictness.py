"""The official clients must accept whatever the gateway gives them, however faulty a server is."""

import sys
from collections.abc import Callable
from pathlib import Path

import servers
from faults import FAULTS, WORD, Fault
from sandbox import NODE_MODULES, Sandbox
from script import Json, strings
from servers import faulty, notes

Ask = Callable[[Json], Json]

TYPESCRIPT = ["node", str(Path(__file__).parent / "clients/official.mjs")]
PYTHON = [sys.executable, str(Path(__file__).parent / "clients/official.py")]
CLIENTS = {
    "ts1": [*TYPESCRIPT, "sdk", "legacy"],
    "ts2-legacy": [*TYPESCRIPT, "client", "legacy"],
    "ts2-modern": [*TYPESCRIPT, "client", "modern"],
    "python-legacy": [*PYTHON, "legacy"],
    "python-modern": [*PYTHON, "modern"],
}
# The faults that one server sends together. Those seen in the field also go alone, for a clear report.
GROUPS: dict[str, Callable[[Fault], bool]] = {
    "no-faults": lambda fault: False,
    "null-title": lambda fault: str(fault) == "tool annotations.title = null",
    "dangling-ref": lambda fault: (
        "outputSchema" in fault.path and "$defs" in fault.change
    ),
    "lone-surrogate": lambda fault: str(fault).startswith('tool description = "half'),
    "faulty-lists": lambda fault: fault.kind in faulty.LISTS,
    "faulty-results": lambda fault: fault.kind not in faulty.LISTS,
}


def list_items(ask: Ask, kind: str) -> tuple[list[Json], str | None]:
    """The items, or why the client refused them."""
    method, member = faulty.LISTS[kind]
    answer = ask({"method": method, "params": {}})
    return answer.get("result", {}).get(member, []), answer.get("refused")


def use(ask: Ask, kind: str, item: Json) -> Json:
    name = item["name"]
    match kind:
        case "tool":
            return ask(
                {
                    "method": "tools/call",
                    "params": {"name": name, "arguments": {"a": "a"}},
                }
            )
        case "prompt":
            return ask({"method": "prompts/get", "params": {"name": name}})
        case _:
            return ask({"method": "resources/read", "params": {"uri": item["uri"]}})


def has_result(fault: Fault) -> bool:
    """A tool's definition can make a client refuse its result. Those of other kinds can't."""
    return fault.kind == "tool" or fault.kind not in faulty.LISTS


def brief(value: object) -> str:
    return " ".join(str(value).split())


def check_client(box: Sandbox, client: str, group: str) -> None:
    faults = list(filter(GROUPS[group], FAULTS.values()))
    selection = box.folder / "faults"
    selection.write_text(" ".join(fault.name for fault in faults))
    box.add_server("faulty", servers.command("faulty", selection))
    box.add_server("notes", servers.command("notes", box.folder / "ran.jsonl"))
    box.env |= {"NODE_MODULES": str(NODE_MODULES), "SECONDS_TO_ANSWER": "10"}

    with box.converse(
        [*CLIENTS[client], box.binary, "serve", "--mode", "direct"]
    ) as ask:
        listed: dict[str, dict[str, Json]] = {}
        for kind in faulty.LISTS:
            items, refusal = list_items(ask, kind)
            box.check(f"The list of {kind}s is accepted", not refusal, brief(refusal))
            listed[kind] = {
                item["name"].removeprefix("faulty_"): item for item in items
            }
            if not refusal:
                box.check(
                    f"The faulty server's sound {kind} is listed",
                    "sound" in listed[kind],
                    [*listed[kind]],
                )
        lost = [name for name in notes.TOOLS if f"notes_{name}" not in listed["tool"]]
        box.check("None of the sound server's tools is lost", not lost, lost)

        for fault in filter(has_result, faults):
            kind, _ = faulty.listed_as(fault)
            if item := listed[kind].get(fault.name):
                answer = use(ask, kind, item)
                # With no `content` there was no sound block. A faulty inputSchema may stop the call.
                may_be_lost = fault.path.startswith("inputSchema") or (
                    kind,
                    fault.path,
                ) == ("tool", "content")
                arrived = may_be_lost or any(WORD in text for text in strings(answer))
                box.check(
                    f"The result is accepted, with its sound part: {fault}",
                    "result" in answer and arrived,
                    brief(answer),
                )
            elif fault.kind != "tool":
                box.check(
                    f"The source of this result is listed: {fault}", False, fault.name
                )


def survey_client(box: Sandbox, client: str) -> None:
    """Prints each fault that the client refuses with no gateway in between."""
    selection = box.folder / "faults"
    box.env |= {"NODE_MODULES": str(NODE_MODULES), "SECONDS_TO_ANSWER": "2"}
    server = servers.command("faulty", selection, CLIENTS[client][-1])
    with box.converse([*CLIENTS[client], *server]) as ask:
        for fault in FAULTS.values():
            selection.write_text(fault.name)
            kind, item = faulty.listed_as(fault)
            stage, refusal = "list", list_items(ask, kind)[1]
            if not refusal and has_result(fault):
                stage, refusal = (
                    "result",
                    use(ask, kind, item | {"name": fault.name}).get("refused"),
                )
            if refusal:
                print(f"{client}\t{fault}\t{stage}\t{brief(refusal):.160}")
