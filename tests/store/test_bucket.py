"""Against SeaweedFS."""

import http.server
import io
import json
import socket
import subprocess
import sys
import threading
from random import Random

import pytest

from rigd.errors import RigdError
from rigd.store.backends import backend_at
from rigd.store.backends.backend import Pace
from rigd.store.opening import open_catalog
from tests.fleet.servers import KEY, LOOPBACK, SECRET
from tests.fleet.stores import NOT_IDLE, ids_of, rigd

MB = 1 << 20
CONTENT = bytes(range(251)) * 4000


def key_of(path):
    return "/".join(path.parts[-3:])


def forget_clients():
    from rigd.store.backends.s3 import client_for

    client_for.cache_clear()


def test_a_bucket_reads_like_the_store(shelf, bucket):
    paths = [shelf.add(task="立方体"), shelf.add("refused")]
    assert shelf.rigd("offload", bucket.address, "--json").json["copied"] == 2
    assert [bucket.get(key_of(path)) for path in paths] == [path.read_bytes() for path in paths]
    expected = shelf.rigd("ls", "--json").out.replace(str(shelf.root), bucket.address)
    assert rigd("ls", bucket.address, "--json").out == expected
    (manifest,) = bucket.keys("manifests/")
    bucket.put(manifest, b"torn")
    assert rigd("ls", f"{bucket.address}/", "--json").out == expected
    paths.append(shelf.add())
    shelf.rigd("offload", bucket.address)
    assert rigd("ls", bucket.address, "--json").ids == ids_of(*paths)
    frozen = rigd("snapshot", bucket.address, "--name", "v1", "--json").json["path"]
    with open_catalog(frozen).for_training().episodes[1].open() as file:
        assert file.read() == paths[2].read_bytes()


@pytest.mark.parametrize("fault", ["cut", "kill"])
def test_an_upload_goes_on_where_it_was_cut_off(shelf, bucket, fault):
    path, link = shelf.add(megabytes=18), bucket.link
    shelf.configure(offload={"to": bucket.address, "keep_days": 0, "rate_mb_s": 1000})
    whole, link.budget = path.read_bytes(), 12 * MB
    if fault == "cut":
        run = shelf.rigd("offload")
        assert run.status == 2 and "cannot be reached" in run.err
    else:
        process = subprocess.Popen([sys.executable, "-c", NOT_IDLE, "offload"], cwd=shelf.root)
        link.on_spent = process.kill
        assert process.wait() == -9
    assert path.exists() and not bucket.keys("episodes/") and not bucket.keys("manifests/")
    link.mend()
    assert shelf.rigd("offload", "--json").json["deleted"] == 1
    assert bucket.get(key_of(path)) == whole and not path.exists()
    assert 10 * MB < link.sent < 11 * MB


def test_bytes_changed_on_the_way_are_not_accepted(shelf, bucket):
    path = shelf.add(megabytes=1)
    shelf.configure(offload={"to": bucket.address, "keep_days": 0})
    mark = path.read_bytes()[-MB // 2 :][:4]
    bucket.link.alter = lambda data: data.replace(mark, b"evil")
    assert shelf.rigd("offload").status != 0
    assert path.exists() and not bucket.keys("episodes/")


def test_a_copy_is_judged_by_its_content(shelf, bucket):
    path, place, spent = shelf.add(megabytes=9), backend_at(bucket.address), []
    place.upload(path, "parts", Pace(spent.append))
    assert sum(spent) == path.stat().st_size
    assert place.holds(path, "parts", Pace(spent.append)) and sum(spent) == path.stat().st_size
    bucket.put("whole", path.read_bytes())  # Its MD5 is not that of the parts.
    assert place.holds(path, "whole", Pace())
    bucket.put("whole", path.read_bytes()[:-1] + b"?")
    assert not place.holds(path, "whole", Pace()) and not place.holds(path, "none", Pace())


def test_erasing_leaves_no_version(s3, bucket):
    s3.create_bucket(Bucket="kept")
    s3.put_bucket_versioning(Bucket="kept", VersioningConfiguration={"Status": "Enabled"})
    place = backend_at("s3://kept")
    for key in ("a", "a", "ab"):
        place.write(key, b"private")
    place.erase("a")
    assert [v["Key"] for v in s3.list_object_versions(Bucket="kept")["Versions"]] == ["ab"]


def test_erasing_works_on_a_server_that_has_no_versions(bucket):
    from botocore.awsrequest import AWSResponse

    from rigd.store.backends.s3 import client_for

    place = backend_at(bucket.address)
    place.write("a", b"private")
    answer = AWSResponse("", 501, {}, None), {"Error": {"Code": "NotImplemented"}}
    events = client_for(place.access).meta.events
    events.register("before-call.s3.ListObjectVersions", lambda **_: answer)
    place.erase("a")
    assert bucket.keys() == []


def test_keys_come_from_a_file_and_are_written_nowhere(shelf, bucket, monkeypatch):
    shelf.add()
    monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    keys, said = shelf.root.parent / "keys", ""
    shelf.configure(offload={"to": bucket.address, "credentials_file": "../keys"})
    for text, expected in [
        (f"aws_secret_access_key = {SECRET}", "[default]"),
        (f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = no{SECRET}", "refuses"),
        (f'[default]\naws_access_key_id = "{KEY}"\naws_secret_access_key = {SECRET}', "a quote"),
        (f"[default]\naws_access_key_id = {KEY}\u3000x\naws_secret_access_key = x", "a space"),
        ("\ufeff[default]", "byte order mark"),
        (f"[default]\r\naws_access_key_id={KEY}\r\naws_secret_access_key={SECRET}", "ied: 1"),
    ]:
        keys.write_text(text)
        forget_clients()
        run = shelf.rigd("offload")
        assert expected in run.out + run.err
        said += run.out + run.err
    written = [file.read_bytes() for file in shelf.root.rglob("*") if file.is_file()]
    for content in (said.encode(), *written, *map(bucket.get, bucket.keys())):
        assert KEY.encode() not in content and SECRET.encode() not in content


def test_bad_addresses(bucket, monkeypatch):
    assert "does not exist" in rigd("ls", "s3://absent").err
    for address in ("gs://robots", "s3://", "s3://key:secret@robots"):
        assert rigd("ls", address).err.startswith("rigd: Write a bucket as")
    monkeypatch.setenv("AWS_ENDPOINT_URL", bucket.link.url.removeprefix("http://"))
    assert "not a URL" in rigd("ls", bucket.address).err


@pytest.mark.parametrize(
    "variable", ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI"]
)
def test_a_metadata_service_is_asked_only_on_request(bucket, monkeypatch, variable):
    asked = []
    keys = {"AccessKeyId": KEY, "SecretAccessKey": SECRET, "Token": ""}
    keys |= {"Code": "Success", "Expiration": "2099-01-01T00:00:00Z"}

    class Mock(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200), self.end_headers()
            is_name = self.path.endswith(("credentials/", "token"))
            self.wfile.write(b"role" if is_name else json.dumps(keys).encode())

        do_PUT = do_GET

    with http.server.HTTPServer((LOOPBACK, 0), Mock) as mock:
        threading.Thread(target=mock.serve_forever, args=[0.01], daemon=True).start()
        # The look-up is switched on only once it can reach nothing but the mock.
        for name in {variable, "AWS_EC2_METADATA_SERVICE_ENDPOINT"}:
            monkeypatch.setenv(name, f"http://{LOOPBACK}:{mock.server_port}/")
        for name in ("AWS_EC2_METADATA_DISABLED", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
        assert "no credentials" in rigd("ls", bucket.address).err and not asked
        monkeypatch.setenv("RIGD_INSTANCE_CREDENTIALS", "1")
        forget_clients()
        assert rigd("ls", bucket.address).status == 0 and asked
        mock.shutdown()


def test_an_open_object_reads_like_any_file(bucket):
    bucket.put("a", content := CONTENT * 3)
    plain, random = io.BytesIO(content), Random(0)
    steps = [(MB - 1, 2), (len(content) - 5, 9), (len(content) + 1, 1), (0, -1)]
    steps += [(random.randrange(len(content)), random.randrange(2 * MB)) for _ in range(30)]
    with backend_at(bucket.address).open("a") as file:
        for position, size in steps:
            file.seek(position), plain.seek(position)
            assert file.read(size) == plain.read(size) and file.tell() == plain.tell()


def test_a_short_read_fetches_little_and_a_long_one_asks_seldom(bucket):
    from rigd.store.backends.s3 import client_for

    bucket.put("a", content := CONTENT * 12)
    place, sizes = backend_at(bucket.address), []
    client_for(place.access).meta.events.register(
        "after-call.s3.GetObject", lambda parsed, **_: sizes.append(parsed["ContentLength"])
    )
    with place.open("a") as file:
        assert file.read(512) == content[:512] and sizes == [MB // 4]
        assert b"".join(iter(lambda: file.read(MB // 16), b"")) == content[512:]
    assert sum(sizes) == len(content) and len(sizes) == 6


def test_the_stations_bucket_is_reached_as_its_file_says(shelf, bucket, monkeypatch, tmp_path):
    path, keys = shelf.add(), tmp_path / "keys"
    keys.write_text(f"[default]\naws_access_key_id = {KEY}\naws_secret_access_key = {SECRET}")
    access = {"endpoint": bucket.link.url, "credentials_file": str(keys)}
    shelf.configure(offload={"to": bucket.address, **access})
    # Whatever passes over the station's server meets a closed port of this machine, and never AWS.
    with socket.socket() as closed:
        closed.bind((LOOPBACK, 0))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{closed.getsockname()[1]}")
        monkeypatch.delenv("AWS_ACCESS_KEY_ID"), monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        assert shelf.rigd("offload").status == 0
        assert shelf.rigd("ls", bucket.address, "--json").ids == [path.stem]
        frozen = shelf.rigd("snapshot", bucket.address, "--name", "v1", "--json").json["path"]
        (lone := tmp_path / "v1.json").write_bytes(bucket.get("snapshots/v1.json"))
        monkeypatch.chdir(shelf.root)
        for address in (frozen, lone):
            assert rigd("ls", address, "--json").ids == [path.stem]
        assert rigd("export", frozen, tmp_path / "out", "--format", "mcap").status == 0
        assert "no credentials" in rigd("ls", "s3://another").err


@pytest.mark.parametrize(("cuts", "is_read"), [(3, True), (99, False)])
def test_an_answer_that_is_cut_off_is_asked_for_again(bucket, monkeypatch, cuts, is_read):
    monkeypatch.setattr("rigd.store.backends.bucket.READ_PAUSES_S", (0,) * 4)
    bucket.put("a", CONTENT[: MB // 8] + b"cut" * 9 + CONTENT)
    left = iter(range(cuts, 0, -1))
    bucket.link.answer = lambda data: None if b"cutcut" in data and next(left, 0) else data
    with backend_at(bucket.address).open("a") as file:
        if is_read:
            assert file.read() == bucket.get("a") and next(left, 0) == 0
        else:
            with pytest.raises(RigdError, match="cannot be reached"):
                file.read()


def test_training_gets_an_episode_that_another_tool_put_beside_a_manifest(shelf, bucket):
    first = shelf.add()
    shelf.rigd("offload", bucket.address), rigd("ls", bucket.address)
    bucket.put(key_of(second := shelf.add()), second.read_bytes())
    selected = open_catalog(bucket.address).for_training().episodes
    assert [each.id for each in selected] == ids_of(first, second)
