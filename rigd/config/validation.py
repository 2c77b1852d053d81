"""Turns pydantic's complaints about a file into sentences that name the key and the fix."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from rigd.errors import RigdError, did_you_mean
from rigd.plugins import Plugins
from rigd_drivers.streams import NAME_PATTERN

Model = TypeVar("Model", bound=BaseModel)

MOST_COMPLAINTS = 20
MOVE_UP = "TOML gives a key to the table above it, so move it above the first [table]."


def validate(
    model: type[Model], table: Mapping[str, Any], source: Path | str, plugins: Plugins | None = None
) -> Model:
    """Makes a model of a table, or says what is wrong. Validators get `plugins` as context."""
    try:
        return model.model_validate(table, context=plugins)
    except ValidationError as invalid:
        errors = invalid.errors()
    mended = table
    for keys, typed, choices in filter(None, (_wrong_choice(model, error) for error in errors)):
        if (meant := unicodedata.normalize("NFKC", typed).strip().casefold()) in choices:
            mended = _replaced(mended, keys, typed, meant)
    if mended != table:
        return validate(model, mended, source, plugins)
    lines = (f"{source}: {_explain(model, error)}" for error in errors[:MOST_COMPLAINTS])
    raise RigdError("\n".join(dict.fromkeys(lines)))


def _replaced(value: Any, keys: Sequence[str], old: str, new: str) -> Any:
    """A copy in which what the keys lead to is `new`, if it was `old`."""

    def at(key: object, inner: object) -> object:
        return _replaced(inner, keys[1:], old, new) if str(key) == keys[0] else inner

    if keys and isinstance(value, Mapping):
        return {key: at(key, inner) for key, inner in value.items()}
    if keys and isinstance(value, list):
        return [at(index, inner) for index, inner in enumerate(value)]
    return new if value == old else value


def _wrong_choice(
    model: type[BaseModel], error: ErrorDetails
) -> tuple[list[str], str, list[str]] | None:
    """Its keys, what was typed, and what could have been."""
    keys, context = _walk(model, error["loc"])[0], error.get("ctx", {})
    if error["type"] == "union_tag_invalid":
        keys, typed, quoted = [*keys, "driver"], context["tag"], context["expected_tags"]
    elif error["type"] == "literal_error" and isinstance(error["input"], str):
        typed, quoted = error["input"], context["expected"]
    else:
        return None
    return keys, typed, re.findall(r"'([^']*)'", quoted) or [quoted]


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    if choice := _wrong_choice(model, error):
        keys, typed, choices = choice
        return f"{'.'.join(keys)}: '{typed}' is not known. {did_you_mean(typed, choices)}"
    keys, holder = _walk(model, error["loc"])
    context = error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden" if len(keys) > 1 and _is_plain_key(model, keys[-1]):
            problem = f"This is a key of the whole file. {MOVE_UP}"
        case "extra_forbidden":
            problem = f"Unknown key. {did_you_mean(keys[-1], holder.model_fields)}"
        case "missing":
            problem = "This key is missing. Add it."
        case "union_tag_not_found":
            problem = "This table has no `driver` key. Add it."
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


def _is_plain_key(model: type[BaseModel], key: str) -> bool:
    """One that takes a value, and not a table."""
    field = model.model_fields.get(key)
    return field is not None and not any(
        get_origin(kind) is dict or (isinstance(kind, type) and issubclass(kind, BaseModel))
        for kind in _alternatives(field.annotation)
    )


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
