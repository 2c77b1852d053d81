"""Turns pydantic's complaints about a file into sentences that name the key and the fix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rigd.errors import RigdError, did_you_mean
from rigd_drivers.streams import NAME_PATTERN

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], table: Mapping[str, Any], source: Path | str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as invalid:
        lines = (f"{source}: {_explain(model, error)}" for error in invalid.errors())
        raise RigdError("\n".join(dict.fromkeys(lines))) from None


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    keys, holder = _walk(model, error["loc"])
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            problem = f"Unknown key. {did_you_mean(keys[-1], holder.model_fields)}"
        case "missing":
            problem = "This key is missing. Add it."
        case "union_tag_not_found":
            problem = "This table has no `driver` key. Add it."
        case "union_tag_invalid":
            keys.append("driver")
            problem = _not_a_choice(context["tag"], context["expected_tags"])
        case "literal_error" if isinstance(error["input"], str):
            problem = _not_a_choice(error["input"], context["expected"])
        case "string_pattern_mismatch" if context["pattern"] == NAME_PATTERN:
            problem = (
                f"'{error['input']}' cannot be a name. "
                "Start with a-z, and go on with a-z, 0-9 and _."
            )
        case "value_error":
            problem = str(context["error"])
            problem += "" if problem.endswith((".", "?")) else "."
        case "model_type" | "dict_type" | "model_attributes_type":
            problem = f"This should be a table, such as [{'.'.join(keys)}]."
        case _:
            problem = f"{error['msg'].replace('Input', 'This', 1)}, not {error['input']!r}."
    return f"{'.'.join(keys)}: {problem}" if keys else problem


def _not_a_choice(typed: str, quoted_choices: str) -> str:
    choices = re.findall(r"'([^']*)'", quoted_choices) or [quoted_choices]
    return f"'{typed}' is not known. {did_you_mean(typed, choices)}"


def _walk(model: type[BaseModel], steps: Sequence[str | int]) -> tuple[list[str], type[BaseModel]]:
    """The keys as the user typed them, and the model that holds the last one."""
    keys: list[str] = []
    holder = model
    annotation: object = model
    for step in steps:
        options = list(_alternatives(annotation))
        models = [
            kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)
        ]
        if tagged := [kind for kind in models if len(models) > 1 and step in _drivers(kind)]:
            annotation = tagged[0]
        elif step != "[key]":
            keys.append(str(step))
            if models:
                holder = models[0]
                field = holder.model_fields.get(str(step))
                annotation = field.annotation if field else None
            else:
                annotation = _element(options[0])
    return keys, holder


def _alternatives(annotation: object) -> Iterator[object]:
    if get_origin(annotation) in (None, dict, list, tuple):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _alternatives(argument)


def _element(container: object) -> object:
    arguments = get_args(container)
    return arguments[get_origin(container) is dict] if arguments else None


def _drivers(model: type[BaseModel]) -> tuple[str, ...]:
    field = model.model_fields.get("driver")
    return get_args(field.annotation) if field else ()
