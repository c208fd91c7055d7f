"""Prints what a host does with no gateway in between. It checks nothing: run it when a pin moves."""

import re

import servers
from script import Call
from servers import probe
from trial import Trial


def spans(word: str, text: str) -> str:
    """Which parts of a ruler arrived."""
    found: list[list[int]] = []
    for at in map(int, re.findall(rf"{word}(\d+) \.", text)):
        if found and found[-1][1] == at:
            found[-1][1] = at + 100
        else:
            found.append([at, at + 100])
    return ", ".join(f"{start} to {end}" for start, end in found) or "nothing"


def survey_host(t: Trial) -> None:
    t.connect(probe=servers.command("probe", t.record))
    turn = t.turn(*map(Call, probe.RESULTS))
    print(t.record.read_text(), end="")
    print(f"instructions of 20000 characters: {spans('told', turn.prompt)}")
    print(f"deferred: {sum(tool.deferred for tool in turn.tools)} tools")
    for name, result in zip(probe.RESULTS, turn.results):
        rest = re.sub(r"at\d+ \.+(\\n|\n)?", "", result.text)
        kept = f"{spans('at', result.text)}; " if name.startswith("long") else ""
        print(f"{name}: {kept}{rest!r:.400}{' and an image' * result.images}")
