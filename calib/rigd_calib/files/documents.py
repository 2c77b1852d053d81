"""Parses the YAML, JSON and XML that OpenCV, ROS and Python scripts write."""

import io
import re
from collections.abc import Mapping
from itertools import accumulate, chain
from typing import Any, NoReturn

import cv2
import yaml

from rigd_calib.reading import CALIBRATION_BYTES, MB

DEEPEST_XML = 32


class _Loader(yaml.SafeLoader):
    """A safe YAML loader that takes OpenCV's tagged matrices as plain mappings."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Build a document, unless its nested aliases would expand beyond the size limit."""
        pending, size = [node], 0
        while pending:
            each = pending.pop()
            if (size := size + len(each.value)) > CALIBRATION_BYTES:
                raise yaml.YAMLError(f"its aliases expand to over {CALIBRATION_BYTES // MB} MiB")
            if isinstance(each, yaml.MappingNode):
                pending += chain.from_iterable(each.value)
            elif isinstance(each, yaml.SequenceNode):
                pending += each.value
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.YAMLError("a key is given twice")
        return mapping


def _refuse_object(loader: _Loader, tag: str, node: yaml.Node) -> NoReturn:
    raise yaml.YAMLError("it holds Python objects. Write each array with .tolist()")


_Loader.add_multi_constructor(
    "tag:yaml.org,2002:opencv", lambda loader, _, node: loader.construct_mapping(node, True)
)
_Loader.add_multi_constructor(
    "tag:yaml.org,2002:python/tuple", lambda loader, _, node: loader.construct_sequence(node, True)
)
_Loader.add_multi_constructor("tag:yaml.org,2002:python/", _refuse_object)


def parse_document(content: bytes) -> Mapping[str, Any]:
    """The keys of a file. It raises a ValueError or YAMLError whose text can follow a colon."""
    # A comment may be Latin-1.
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", "replace").read()
    if "\0" in text:
        raise ValueError("it is not UTF-8 text. If it is text, save it as UTF-8")
    text = text.expandtabs().lstrip()  # JSON may be indented with tabs, which PyYAML refuses.
    if re.search(r"(?m)^\[image\]", text):
        raise ValueError(
            "it is in ROS's INI form. Import the ost.yaml that was saved with it, or a stereo "
            "pair's left.yaml and right.yaml"
        )
    if text.startswith("<"):
        document = _xml(text)
    else:
        # OpenCV's first line is not YAML, and `ros2 topic echo` ends with an empty document.
        document = next(yaml.load_all(re.sub(r"(?m)^%YAML.*", "", text), _Loader), None)
    if not isinstance(document, dict):
        raise ValueError("it holds no keys")
    return document


def _xml(text: str) -> Any:
    steps = (-1 if closes else 1 for closes in re.findall(r"<(/?)\w[^<>]*(?<!/)>", text))
    if max(accumulate(steps), default=0) > DEEPEST_XML:  # OpenCV's parser would overflow its stack.
        raise RecursionError
    header = "" if text.startswith("<?xml") else '<?xml version="1.0"?>\n'
    try:
        storage = cv2.FileStorage(header + text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return _plain(storage.root())
    except (cv2.error, SystemError) as error:
        raise ValueError("its XML must be one whole <opencv_storage> element") from error


def _plain(node: cv2.FileNode) -> Any:
    if node.isMap():
        keys = node.keys()
        return {key: _plain(node.getNode(key)) for key in keys}
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(node.size())]
    return node.string() if node.isString() else node.real()
