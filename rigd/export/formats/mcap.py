"""MCAP with Foxglove's schemas, one file to an episode, with every stream at its own rate."""

import heapq
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from mcap.writer import Writer
from mcap_protobuf.schema import register_schema

from rigd.export.clip import Clip
from rigd.export.formats import FullExporter
from rigd.export.formats.mcap_topics import Topic, topics, wall_ns
from rigd.export.manifest import Manifest
from rigd.export.options import Needs
from rigd.export.units import joints_not_in


def write(clip: Clip, path: Path) -> None:
    start_ns = wall_ns(clip, clip.piece.start_ns)
    with path.open("wb") as file:
        writer = Writer(file)
        writer.start(library=f"rigd {clip.settings.rigd}")
        described = {
            "id": clip.episode.recorded.id,
            "task": clip.piece.task,
            "outcome": str(clip.episode.labels.outcome),
            "align": clip.episode.options.align,
            "provenance": clip.record.model_dump_json(exclude={"statistics"}),
        }
        writer.add_metadata("episode", described)
        for name, (_, text) in clip.documents.items():
            writer.add_attachment(0, start_ns, f"{name}.json", "application/json", text.encode())
        _write_messages(writer, clip, list(topics(clip)))
        writer.finish()  # type: ignore[no-untyped-call]


def cautions(manifest: Manifest) -> Iterator[str]:
    if others := joints_not_in({"rad", "m"}, manifest.settings.shape.vectors.values()):
        yield f"Foxglove expects radians and metres, and these are not: {others}."


EXPORTER = FullExporter(
    name="mcap",
    write=write,
    suffix=".mcap",
    needs=Needs(has_rows=False, has_video=True, recorder="ros"),
    cautions=cautions,
)


def _write_messages(writer: Writer, clip: Clip, found: list[Topic]) -> None:
    schemas = {kind: register_schema(writer, kind) for kind in dict.fromkeys(t.kind for t in found)}
    channels = {
        topic.name: writer.register_channel(
            topic.name, "protobuf", schemas[topic.kind], topic.metadata
        )
        for topic in found
    }
    streams = (zip(topic.messages, repeat(topic.name)) for topic in found)
    for message, name in heapq.merge(*streams, key=lambda pair: pair[0].aligned_ns):
        writer.add_message(
            channels[name],
            log_time=wall_ns(clip, message.aligned_ns),
            publish_time=wall_ns(clip, message.time_ns),
            sequence=message.seq % 2**32,
            data=message.content.SerializeToString(),
        )
