"""A client for any S3-compatible server, and its errors as sentences."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
from botocore import exceptions
from botocore.config import Config

from rigd.errors import RigdError
from rigd.store.backends.backend import Access, UnreachableError

ASK_INSTANCE = "RIGD_INSTANCE_CREDENTIALS"
METADATA_PROVIDERS = ("iam-role", "container-role")
CONFIG = Config(
    connect_timeout=10,
    read_timeout=60,
    defaults_mode="standard",  # "auto" would ask the metadata service for its region.
    max_pool_connections=16,
    # Content-MD5 guards each upload: every S3 server knows it, and the body is read only once.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
    s3={"payload_signing_enabled": False},
)
CUT_OFF = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
KEY_ID = re.compile(r"[!#-&(-~]+")  # Printable ASCII, but for quotes.
KEYS_FIX = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or write ~/.aws/credentials."


class UnsupportedError(UnreachableError):
    """The server lacks a call of S3."""


@cache
def client_for(access: Access) -> Any:
    session = botocore.session.Session()
    if (keys := access.credentials_file) and keys.is_file():  # A cluster's worker has its own.
        session.set_config_variable("credentials_file", str(keys))
    if os.environ.get(ASK_INSTANCE) != "1":
        for provider in METADATA_PROVIDERS:
            session.get_component("credential_provider").remove(provider)
    try:
        if "@" in urlsplit(access.endpoint or "").netloc:
            raise RigdError(f"The endpoint holds a password. Take it out. {KEYS_FIX}")
        client = boto3.Session(botocore_session=session).client(
            "s3", endpoint_url=access.endpoint, config=CONFIG
        )
    except ValueError:
        raise RigdError("The endpoint is not a URL. Write it like https://s3.example.") from None
    if (found := session.get_credentials()) and not KEY_ID.fullmatch(found.access_key):
        raise UnreachableError(
            "The access key's ID is empty, or has a space, a quote or a comment in it. "
            "Write the keys bare, with nothing after them."
        )
    return client


@contextmanager
def explained(address: str) -> Iterator[None]:
    """Turn botocore's errors into sentences, without the server's own, which may quote a key."""
    try:
        yield
    except exceptions.ClientError as error:
        raise _refusal(address, error.response) from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise UnreachableError(f"There are no credentials for {address}. {KEYS_FIX}") from None
    except exceptions.ConfigParseError as error:
        raise UnreachableError(
            f"{error.kwargs['path']} cannot be read. Save it as UTF-8 with no byte order mark, "
            "and with [default] on its first line."
        ) from None
    except CUT_OFF:
        raise UnreachableError(
            f"{address} cannot be reached. Check the network and the endpoint, and try again."
        ) from None
    except exceptions.BotoCoreError as error:
        raise UnreachableError(f"{address}: {error}") from None


def _refusal(address: str, response: dict[str, Any]) -> Exception:
    code = response.get("Error", {}).get("Code", "")
    if code in ("NoSuchKey", "404"):
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), address)
    if code == "NotImplemented":
        return UnsupportedError(f"The server of {address} lacks a call that rigd needs.")
    if code == "NoSuchBucket":
        return UnreachableError(f"The bucket of {address} does not exist. Create it first.")
    if response.get("ResponseMetadata", {}).get("HTTPStatusCode") in (401, 403):
        return UnreachableError(
            f"{address} refuses these credentials ({code}). Check them, and this machine's clock."
        )
    return UnreachableError(f"{address} answered {code}. Check the server, and try again.")
