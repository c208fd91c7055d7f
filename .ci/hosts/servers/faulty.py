"""A server that sends the faults named in a file, which it reads for each request.

It also lists one sound item of each kind, named `sound`.
"""

from pathlib import Path

from faults import FAULTS, SCHEMA, SOUND, TEXT, WORD, Fault, named
from script import Json

from servers.stdio import NO_ARGUMENTS, discovery, handshake, serve

CAPABILITIES = ("tools", "resources", "prompts")
# The method that lists each kind, and the member that holds its items.
LISTS = {
    "tool": ("tools/list", "tools"),
    "resource": ("resources/list", "resources"),
    "template": ("resources/templates/list", "resourceTemplates"),
    "prompt": ("prompts/list", "prompts"),
}


def listed_as(fault: Fault) -> tuple[str, Json]:
    """A faulty result comes from an item whose definition is sound."""
    if fault.kind in LISTS:
        return fault.kind, fault.value
    if fault.kind in ("text-contents", "blob-contents", "read-result"):
        return "resource", {"name": fault.name, "uri": f"note://{fault.name}"}
    if fault.kind in ("message", "prompt-result"):
        return "prompt", {"name": fault.name}
    typed = {"outputSchema": SCHEMA} if fault.kind == "typed-result" else {}
    return "tool", {"name": fault.name, "inputSchema": NO_ARGUMENTS, **typed}


def result(fault: Fault | None) -> Json:
    if not fault or fault.kind == "tool":
        return SOUND["typed-result"]
    contents = {"uri": f"note://{fault.name}", "text": WORD}
    message = {"role": "user", "content": TEXT}
    match fault.kind:
        case "result" | "typed-result":
            return fault.value
        case "text-contents" | "blob-contents":
            return {"contents": [contents, fault.value]}
        case "read-result":
            return {"contents": [contents], **fault.value}
        case "message":
            return {"messages": [message, fault.value]}
        case "prompt-result":
            return {"messages": [message], **fault.value}
        case _:
            return {"content": [TEXT, fault.value]}


def main(selection: str, era: str = "legacy") -> None:
    def answer(method: str, params: Json) -> Json | None:
        if method == "initialize":
            return handshake(params, *CAPABILITIES)
        if method == "server/discover" and era == "modern":
            return discovery(*CAPABILITIES)
        if method in ("tools/call", "prompts/get", "resources/read"):
            name = params.get("name") or params["uri"].removeprefix("note://")
            return result(FAULTS.get(name))
        for kind, (lister, member) in LISTS.items():
            if method == lister:
                chosen = [
                    listed_as(FAULTS[name])
                    for name in Path(selection).read_text().split()
                ]
                items = [item for its_kind, item in chosen if its_kind == kind]
                return {member: [named(SOUND[kind], "sound"), *items]}
        return None

    serve(answer)
