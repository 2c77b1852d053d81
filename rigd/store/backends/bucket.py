"""A store in an S3-compatible bucket."""

import base64
import hashlib
import io
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO, Self, cast

from fsspec.spec import AbstractBufferedFile

from rigd.episode.ids import new_id
from rigd.errors import RigdError
from rigd.store.backends.backend import (
    PART_BYTES,
    Access,
    Pace,
    UnreachableError,
    VersionsRemainError,
    parts_of,
    same_content,
)
from rigd.store.backends.s3 import CUT_OFF, UnsupportedError, client_for, explained

ADDRESS = re.compile(r"s3://([\w.-]+)(?:/(.*))?", re.IGNORECASE)
READ_PAUSES_S = (0, 0.1, 0.5, 2)
# HDF5 makes many small reads all over a file, and a checksum or a video one long run.
BLOCK_BYTES = 256 << 10
BLOCKS_KEPT = 64
LONGEST_RUN_BYTES = 4 << 20


class _PacedBody(io.BytesIO):
    def __init__(self, content: bytes, pace: Pace) -> None:
        super().__init__(content)
        self._pace = pace

    def read(self, size: int | None = -1) -> bytes:
        piece = super().read(size)
        self._pace.spend(len(piece))
        return piece


class _OpenObject(AbstractBufferedFile):  # type: ignore[misc]
    """A bucket's object as a seekable file. Requests double in size while reads follow on."""

    def __init__(self, bucket: "Bucket", key: str, size: int) -> None:
        self.name = bucket.address(key)
        self.details = {"name": self.name, "size": size}
        self._run_start, self._run = 0, b""  # The latest answer.
        cache = {"cache_type": "blockcache", "cache_options": {"maxblocks": BLOCKS_KEPT}}
        super().__init__(bucket, key, block_size=BLOCK_BYTES, **cache)

    def _fetch_range(self, start: int, end: int) -> bytes:
        run_stop = self._run_start + len(self._run)
        if not (self._run_start <= start and min(end, self.size) <= run_stop):
            ahead_bytes = min(2 * len(self._run), LONGEST_RUN_BYTES) if start == run_stop else 0
            stop = min(max(end, start + ahead_bytes), self.size)
            run = self.fs.read(self.path, Range=f"bytes={start}-{stop - 1}")
            if len(run) != stop - start:
                raise UnreachableError(f"{self.name} changed while it was read. Try again.")
            self._run_start, self._run = start, run
        return self._run[start - self._run_start : end - self._run_start]


@dataclass(frozen=True)
class Bucket:
    name: str
    prefix: str  # Empty, or ending in a slash.
    access: Access

    @classmethod
    def at(cls, address: str, access: Access) -> Self:
        if not (parts := ADDRESS.fullmatch(address.strip())):
            raise RigdError(
                "Write a bucket as s3://BUCKET/FOLDER, and its server's URL in AWS_ENDPOINT_URL."
            )
        prefix = "".join(f"{step}/" for step in (parts[2] or "").split("/") if step)
        # Taken here, so that a cluster's workers use the same server.
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        return cls(parts[1], prefix, replace(access, endpoint=access.endpoint or endpoint))

    @property
    def endpoint(self) -> str | None:
        return self.access.endpoint

    def address(self, key: str = "") -> str:
        return f"s3://{self.name}/{self.prefix}{key}".rstrip("/")

    def names(self, folder: str) -> list[str]:
        start = f"{folder}/" if folder else ""
        found = {
            item[field].removeprefix(self.prefix + start).rstrip("/")
            for page in self._pages("list_objects_v2", Prefix=self.prefix + start, Delimiter="/")
            for listing, field in (("Contents", "Key"), ("CommonPrefixes", "Prefix"))
            for item in page.get(listing, ())
        }
        return sorted(name for name in found if name and name[0] != ".")

    def versions(self, folder: str) -> dict[str, str]:
        return {
            item["Key"].removeprefix(self.prefix): item["ETag"]
            for page in self._pages("list_objects_v2", Prefix=f"{self.prefix}{folder}/")
            for item in page.get("Contents", ())
            if item["Key"].rpartition("/")[2][:1] not in ("", ".")
        }

    def exists(self, key: str) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._call("head_object", key))
        return False

    def read(self, key: str, **arguments: Any) -> bytes:
        """Read an object, again if the answer is cut off: botocore repeats only failed requests."""

        def attempt() -> bytes:
            with closing(self._call("get_object", key, **arguments)["Body"]) as body:
                return bytes(body.read())

        with explained(self.address(key)):
            for pause_s in READ_PAUSES_S:
                with suppress(*CUT_OFF):
                    return attempt()
                time.sleep(pause_s)
            return attempt()

    def open(self, key: str) -> BinaryIO:
        size = self._call("head_object", key)["ContentLength"]
        return cast(BinaryIO, _OpenObject(self, key, size))

    def write(self, key: str, content: bytes) -> None:
        self._call("put_object", key, **_body(content, Pace()))

    def erase(self, key: str) -> None:
        for upload in self._uploads(key):
            self._call("abort_multipart_upload", key, UploadId=upload)
        self._call("delete_object", key)
        # A bucket with versions would only hide the object behind a marker.
        self._erase_versions(key, lambda version: version["Key"] == self.prefix + key)

    def append_to_log(self, folder: str, lines: str) -> None:
        """Write the lines as a new log, since a bucket cannot append."""
        self.write(f"{folder}/{new_id(datetime.now(UTC))}.jsonl", f"{lines}\n".encode())

    def rewrite(self, key: str, change: Callable[[bytes], bytes]) -> None:
        self.write(key, change(self.read(key)))

    def erase_old_versions(self, folder: str) -> None:
        self._erase_versions(f"{folder}/", lambda version: version.get("IsLatest") is False)

    def upload(self, path: Path, key: str, pace: Pace) -> None:
        if path.stat().st_size <= PART_BYTES:
            self._call("put_object", key, **_body(b"".join(parts_of(path, pace)), pace))
            return
        begun = self._uploads(key)
        upload = begun[0] if begun else self._call("create_multipart_upload", key)["UploadId"]
        sent = {
            part["PartNumber"]: part["ETag"]
            for page in self._pages("list_parts", Key=self.prefix + key, UploadId=upload)
            for part in page.get("Parts", ())
        }
        parts = []
        for number, content in enumerate(parts_of(path, pace), 1):
            if (tag := sent.get(number, "")).strip('"') != _md5(content).hex():
                part = {"UploadId": upload, "PartNumber": number}
                tag = self._call("upload_part", key, **part, **_body(content, pace))["ETag"]
            parts.append({"PartNumber": number, "ETag": tag})
        whole = {"UploadId": upload, "MultipartUpload": {"Parts": parts}}
        self._call("complete_multipart_upload", key, **whole)

    def holds(self, path: Path, key: str, pace: Pace) -> bool:
        """Compare with the server's own MD5, or where it gives none, read the copy back."""
        try:
            head = self._call("head_object", key)
        except FileNotFoundError:
            return False
        if head["ContentLength"] != path.stat().st_size:
            return False
        sums = [_md5(part) for part in parts_of(path, pace)]
        tag = sums[0].hex() if len(sums) == 1 else f"{_md5(b''.join(sums)).hex()}-{len(sums)}"
        if head["ETag"].strip('"') == tag:
            return True
        with self.open(key) as copy:
            return same_content(path, copy, pace)

    def _erase_versions(self, start: str, is_meant: Callable[[Any], bool]) -> None:
        with suppress(UnsupportedError):  # Some servers have no versions.
            pages = self._pages("list_object_versions", Prefix=self.prefix + start)
            kinds = ("Versions", "DeleteMarkers")
            for version in [v for p in pages for k in kinds for v in p.get(k, ()) if is_meant(v)]:
                key = version["Key"].removeprefix(self.prefix)
                if "VersionId" not in version:  # Google Cloud Storage has generations instead.
                    raise VersionsRemainError(
                        f"The server keeps earlier versions of {self.address(key)}, and does not "
                        "name them. Delete the bucket's old versions with the server's own tool."
                    )
                self._call("delete_object", key, VersionId=version["VersionId"])

    def _uploads(self, key: str) -> list[str]:
        return [
            upload["UploadId"]
            for page in self._pages("list_multipart_uploads", Prefix=self.prefix + key)
            for upload in page.get("Uploads", ())
            if upload["Key"] == self.prefix + key
        ]

    def _call(self, operation: str, key: str, **arguments: Any) -> Any:
        with explained(self.address(key)):
            request = getattr(client_for(self.access), operation)
            return request(Bucket=self.name, Key=self.prefix + key, **arguments)

    def _pages(self, operation: str, **arguments: Any) -> Iterator[Any]:
        with explained(self.address()):
            pages = client_for(self.access).get_paginator(operation)
            yield from pages.paginate(Bucket=self.name, **arguments)


def _md5(content: bytes) -> bytes:
    return hashlib.md5(content, usedforsecurity=False).digest()


def _body(content: bytes, pace: Pace) -> dict[str, Any]:
    checksum = base64.b64encode(_md5(content)).decode()
    return {"Body": _PacedBody(content, pace), "ContentMD5": checksum}
