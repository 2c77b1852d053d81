"""Reads lists of episode IDs. Whether a store has them is for the catalog to say."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from rigd.errors import RigdError

# Wider than a true ID, so that a mistyped one is reported and not passed over.
ID_LIKE = re.compile(r"\d{6,}T\d[0-9a-z-]*", re.IGNORECASE)
RUN_OF_IDS = re.compile(rf"(?:{ID_LIKE.pattern}(?:\.h5)?[\s,;\"']*)+", re.IGNORECASE)
LONE_WORD = re.compile(r"\W*(\w[\w-]*)\W*")
JSON_ARRAY = re.compile(r'^[ \t]*(\[)\s*["{]', re.MULTILINE)
SHORT_IDS = re.compile(r"\W*(?:[0-9a-f]{8}\b\W*)+")  # The ends of IDs, which people copy.
SEPARATOR = re.compile(r"[,;\t]")
ID_HEADING = re.compile(r"\W*(?:episode[\W_]?)?id\W*", re.IGNORECASE)


def ids_in_texts(texts: Iterable[str]) -> frozenset[str]:
    """The IDs, or parts of IDs, in texts that may each have several, or name an episode's file."""
    words = (word for text in texts for word in re.findall(r"[^\s,]+", text) or [text])
    return frozenset(_in_usual_case(word.rpartition("/")[2].removesuffix(".h5")) for word in words)


def ids_in_file(path: str) -> frozenset[str]:
    """The IDs in a list, a table, or the text or JSON of `rigd ls`. "-" is standard input."""
    is_piped = path == "-"
    title = "Standard input" if is_piped else path
    try:
        content = sys.stdin.buffer.read() if is_piped else Path(path).read_bytes()
    except OSError as error:
        raise RigdError(f"{title}: {error.strerror}. Give a file of episode IDs.") from None
    text = content.decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise RigdError(f"{title} is not UTF-8 text. Save the list as UTF-8, or as CSV.")
    if not (ids := frozenset(map(_in_usual_case, _ids_in_lines(_id_cells(_lines(text, title)))))):
        raise RigdError(f"{title} has no episode ID. Give one to a line, as `rigd ls` prints them.")
    return ids


def _lines(text: str, title: str) -> list[str]:
    """The text's lines, with a line for each ID in place of a JSON array."""
    if not (found := JSON_ARRAY.search(text)):
        return text.splitlines()
    start = found.start(1)
    try:
        array, stop = json.JSONDecoder().raw_decode(text, start)
        ids = [str(each["id"] if isinstance(each, dict) else each) for each in array]
    except (ValueError, KeyError, RecursionError):
        raise RigdError(
            f"{title} is not a whole JSON list of IDs, or of objects with an `id`. "
            "Give what `rigd ls --json` prints."
        ) from None
    return [*text[:start].splitlines(), *ids, *_lines(text[stop:], title)]


def _id_cells(lines: Iterable[str]) -> Iterator[str]:
    """The lines without comments. Of a table with a column headed ID, only that column."""
    separator, column = "", 0
    for line in (line for line in lines if not line.lstrip(" \t\"'").startswith("#")):
        if separator:
            cells = _cells(line, separator)
            yield next((cell for cell in cells[column:] or cells if re.search(r"\d", cell)), "")
            continue
        yield line
        if (found := SEPARATOR.search(line)) and not ID_LIKE.search(line):
            headed = [bool(ID_HEADING.fullmatch(cell)) for cell in _cells(line, found[0])]
            separator, column = (found[0], headed.index(True)) if any(headed) else ("", 0)


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[: csv.field_size_limit()]], delimiter=separator))


def _ids_in_lines(lines: Iterable[str]) -> Iterator[str]:
    """The first IDs of each line. One further on, as in a reason, is only mentioned."""
    has_begun = False
    for line in lines:
        if run := RUN_OF_IDS.search(line) or SHORT_IDS.match(line):
            has_begun = True
            yield from ID_LIKE.findall(run[0]) or re.findall(r"\w+", run[0])
        elif (word := LONE_WORD.fullmatch(line)) and (has_begun or re.search(r"\d", line)):
            yield word[1]  # No heading, so it is meant as an ID.


def _in_usual_case(typed: str) -> str:
    return typed.lower().replace("t", "T").replace("z", "Z") if typed[:1].isdigit() else typed
