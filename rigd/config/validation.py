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

MOST_COMPLAINTS = 20
MOVE_UP = "TOML gives a key to the table above it, so move it above the first [table]."
NO_DRIVER_KEY = "This table has no `driver` key. Add it."


class InvalidTable(RigdError):
    """What is wrong with a table. Its `args` are lines that each begin with a key."""


def validate(model: type[Model], table: Mapping[str, Any], source: Path | str) -> Model:
    """Makes a model of a file's table, or raises a RigdError that names the file."""
    try:
        return as_model(model, table)
    except InvalidTable as invalid:
        raise error_in(source, invalid.args) from None


def as_model(
    model: type[Model],
    table: Mapping[str, Any],
    within: type[BaseModel] | None = None,
    path: Sequence[str] = (),
) -> Model:
    """Makes a model of a table, or raises InvalidTable.

    For a table inside a file, `within` is the file's model, and `path` the keys that lead to it.
    """
    try:
        return model.model_validate(_with_choices_respelt([model], table))
    except ValidationError as invalid:
        errors = invalid.errors()[:MOST_COMPLAINTS]
        raise InvalidTable(*(_explain(model, e, within or model, path) for e in errors)) from None


def error_in(source: Path | str, complaints: Sequence[str]) -> RigdError:
    lines = dict.fromkeys(complaints[:MOST_COMPLAINTS])
    return RigdError("\n".join(f"{source}: {line}" for line in lines))


def unknown_choice(typed: str, choices: Sequence[str]) -> str:
    return f"'{typed}' is not known. {did_you_mean(typed, choices) if choices else ''}".strip()


def _with_choices_respelt(kinds: Sequence[object], value: Any) -> Any:
    """The value, where a choice in another case or with spaces around it is spelt as in `kinds`."""
    if isinstance(value, str) and str not in kinds:
        choices = {kind.lower(): kind for kind in kinds if isinstance(kind, str)}
        return choices.get(value.strip().lower(), value)
    if kinds and isinstance(value, Mapping):
        return {key: _with_choices_respelt(_inside(kinds, key), v) for key, v in value.items()}
    if kinds and isinstance(value, list):
        return [_with_choices_respelt(_inside(kinds, 0), each) for each in value]
    return value


def _explain(
    model: type[BaseModel], error: ErrorDetails, file_model: type[BaseModel], path: Sequence[str]
) -> str:
    keys, holders = _walk(model, error["loc"])
    keys, context = [*path, *keys], error.get("ctx", {})
    match error["type"]:
        case "union_tag_invalid":
            keys.append("driver")
            problem = unknown_choice(context["tag"], _unquoted(context["expected_tags"]))
        case "literal_error" if isinstance(error["input"], str):
            problem = unknown_choice(error["input"], _unquoted(context["expected"]))
        case "extra_forbidden" if len(keys) > 1 and _is_plain_key(file_model, keys[-1]):
            problem = f"This is a key of the whole file. {MOVE_UP}"
        case "extra_forbidden":
            problem = f"Unknown key. {did_you_mean(keys[-1], holders[0].model_fields)}"
        case "missing":
            problem = "This key is missing. Add it."
        case "union_tag_not_found":
            problem = NO_DRIVER_KEY
        case "string_pattern_mismatch" if context["pattern"] == NAME_PATTERN:
            problem = (
                f"'{error['input']}' cannot be a name. "
                "Start with a-z, and go on with a-z, 0-9 and _."
            )
        case "string_pattern_mismatch" | "string_too_short" if not str(error["input"]).strip():
            problem = "This is empty. Fill it in, or leave the key out."
        case "too_long" if isinstance(error["input"], dict):
            problem = f"This has over {context['max_length']} entries, which is the limit."
        case "value_error":
            problem = str(context["error"])
            problem += "" if problem.endswith((".", "?")) else "."
        case "model_type" | "dict_type" | "model_attributes_type":
            problem = f"This should be a table, such as [{'.'.join(keys)}]."
        case _:
            problem = f"{error['msg'].replace('Input', 'This', 1)}, not {error['input']!r}."
    return f"{'.'.join(keys)}: {problem}" if keys else problem


def _unquoted(choices: str) -> list[str]:
    return re.findall(r"'([^']*)'", choices) or [choices]


def _is_plain_key(model: type[BaseModel], key: str) -> bool:
    """Whether the model has this key, and it takes a value and not a table."""
    kinds = _inside([model], key)
    return bool(kinds) and not _models(kinds) and dict not in map(get_origin, kinds)


def _walk(
    model: type[BaseModel], steps: Sequence[str | int]
) -> tuple[list[str], list[type[BaseModel]]]:
    """An error's keys as the user typed them, and the models that could hold the last one."""
    keys: list[str] = []
    kinds: Sequence[object] = [model]
    holders = [model]
    for step in steps:
        models = _models(kinds)
        if len(models) > 1 and (tagged := [m for m in models if step in _inside([m], "driver")]):
            kinds = tagged
        elif step != "[key]":
            keys.append(str(step))
            holders, kinds = models or holders, _inside(kinds, step)
    return keys, holders


def _inside(kinds: Sequence[object], key: object) -> list[object]:
    """The types and choices that these models and containers allow under a key."""
    fields = [model.model_fields.get(str(key)) for model in _models(kinds)]
    elements = [get_args(kind)[get_origin(kind) is dict] for kind in kinds if get_args(kind)]
    annotations = [*(field.annotation for field in fields if field), *elements]
    return [kind for annotation in annotations for kind in _alternatives(annotation)]


def _alternatives(annotation: object) -> Iterator[object]:
    if get_origin(annotation) in (None, dict, list, tuple):
        yield annotation
    else:
        for argument in get_args(annotation):
            yield from _alternatives(argument)


def _models(kinds: Sequence[object]) -> list[type[BaseModel]]:
    return [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)]
