"""Checks function declarations against the types in each provider's own SDK."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

Json = dict[str, Any]


def through(sdk_type: Any, declaration: Json) -> None:
    """Validation drops keys that the type doesn't know, so equality proves there are none."""
    assert TypeAdapter(sdk_type).validate_python(declaration) == declaration


def openai(declaration: Json) -> tuple[str, Json]:
    from openai.types.chat import ChatCompletionFunctionToolParam

    through(ChatCompletionFunctionToolParam, declaration)
    return declaration["function"]["name"], declaration["function"]["parameters"]


def openai_responses(declaration: Json) -> tuple[str, Json]:
    from openai.types.responses import FunctionToolParam

    through(FunctionToolParam, declaration)
    return declaration["name"], declaration["parameters"]


def anthropic(declaration: Json) -> tuple[str, Json]:
    from anthropic.types.tool_param import InputSchemaTyped, ToolParam

    through(ToolParam, declaration)
    through(InputSchemaTyped, declaration["input_schema"])
    return declaration["name"], declaration["input_schema"]


def gemini(declaration: Json) -> tuple[str, Json]:
    from google.genai.types import FunctionDeclaration

    parsed = FunctionDeclaration.model_validate(declaration)
    assert parsed.model_dump(by_alias=True, exclude_unset=True) == declaration
    assert not declaration["name"][0].isdigit()
    return declaration["name"], declaration["parametersJsonSchema"]


CHECKS: dict[str, Callable[[Json], tuple[str, Json]]] = {
    "openai": openai,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
}


def main(provider: str, path: str) -> None:
    declarations = json.loads(Path(path).read_text(encoding="utf-8"))
    functions = dict(map(CHECKS[provider], declarations))
    assert len(functions) == len(declarations) > 0
    for name, schema in functions.items():
        assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), name
        assert schema["type"] == "object", name


if __name__ == "__main__":
    main(*sys.argv[1:])
