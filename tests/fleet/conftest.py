import os
import secrets
from dataclasses import dataclass
from functools import cache
from urllib.parse import urlsplit

import pytest

from tests.episode.takes import LENIENT, TINY, record
from tests.fleet.servers import KEY, SECRET, Link
from tests.fleet.stores import Shelf


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    return _recorded_once(tmp_path_factory.getbasetemp() / "originals")


@cache
def _recorded_once(root):
    """Each conftest that imports a session fixture would run it again."""
    root.mkdir()
    small = {"cameras": {"top": TINY}}
    too_strict = {"gates": LENIENT | {"joint_rate": {"limit": 500}}}
    flagging = {"gates": LENIENT | {"max_duration": {"limit": 0.5}}}
    return {
        "saved": record(root, **small),
        "refused": record(root, table=too_strict, **small),
        "discarded": record(root, termination="discarded", outcome=None, table=flagging, **small),
    }


@pytest.fixture
def shelf(tmp_path, originals):
    return Shelf(tmp_path / "store", originals)


@pytest.fixture
def nas(tmp_path, shelf):
    (folder := tmp_path / "nas").mkdir()
    shelf.configure(offload={"to": "../nas"})
    assert shelf.rigd("offload", "--init").status == 0
    return folder


@pytest.fixture(autouse=True)
def _own_account(tmp_path, monkeypatch):
    """No test may find the machine's own keys, servers or cache."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("RIGD_CONFIG", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))


@dataclass
class Remote:
    client: object
    link: Link
    prefix: str

    @property
    def address(self):
        return f"s3://robots/{self.prefix}"

    def keys(self, folder=""):
        listing = self.client.list_objects_v2(Bucket="robots", Prefix=f"{self.prefix}/{folder}")
        return [item["Key"].removeprefix(f"{self.prefix}/") for item in listing.get("Contents", ())]

    def get(self, key):
        return self.client.get_object(Bucket="robots", Key=f"{self.prefix}/{key}")["Body"].read()

    def put(self, key, content):
        self.client.put_object(Bucket="robots", Key=f"{self.prefix}/{key}", Body=content)

    def delete(self, key):
        self.client.delete_object(Bucket="robots", Key=f"{self.prefix}/{key}")


@pytest.fixture
def bucket(s3, monkeypatch):
    from rigd.store.backends import s3 as clients

    made, make = [], clients.boto3.Session.client
    monkeypatch.setattr(
        clients.boto3.Session, "client", lambda *a, **k: made.append(make(*a, **k)) or made[-1]
    )
    link = Link(urlsplit(s3.meta.endpoint_url).port)
    monkeypatch.setenv("AWS_ENDPOINT_URL", link.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    clients.client_for.cache_clear()
    yield Remote(s3, link, secrets.token_hex(4))
    for client in made:
        client.close()
    link.close()
