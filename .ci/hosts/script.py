"""What the scripted model does and receives, in terms that no API owns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class Call:
    """`tool` is the name without the host's prefix."""

    tool: str
    arguments: Json = field(default_factory=dict)


@dataclass
class Tool:
    name: str
    namespace: str | None = None
    deferred: bool = False


@dataclass
class Result:
    text: str
    images: int = 0


# A function gets the results of the steps before it, and raises LookupError to be skipped.
Step = Call | Callable[[list[Result]], Call]


@dataclass
class Turn:
    """What the model received: all the text and tools of its first request, and a result for each step."""

    prompt: str
    tools: list[Tool]
    results: list[Result]


def find(tools: list[Tool], name: str) -> Tool | None:
    """Each host puts its own prefix on a name. The shortest match is the one with no more than that."""
    matches = [tool for tool in tools if f"_{tool.name}".endswith(f"_{name}")]
    return min(matches, key=lambda tool: len(tool.name), default=None)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def replay(
    steps: list[Step], tools: list[Tool], received: list[Result]
) -> tuple[list[Result], tuple[Tool, Json] | None]:
    """The result of each step so far, and the next call.

    A step that can't be taken gets a result that says why, so that the later ones still run.
    """
    results: list[Result] = []
    unread = iter(received)
    for step in steps:
        try:
            call = step if isinstance(step, Call) else step(results)
        except LookupError as error:
            results.append(Result(f"(not called: {error})"))
            continue
        if not (tool := find(tools, call.tool)):
            results.append(Result(f"(not called: {call.tool} wasn't offered)"))
        elif result := next(unread, None):
            results.append(result)
        else:
            return results, (tool, call.arguments)
    return results, None
