"""A real S3 server on loopback, and a link to it that can be cut."""

import json
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress

from tests.daemon.station import eventually

KEY, SECRET = "rigd-test-key-id", "rigd-test-secret-0123456789"
LOOPBACK = "127.0.0.1"


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in held]


@contextmanager
def seaweedfs(folder):
    """Yields a call that waits for it, and returns a client that shares no code with rigd's."""
    import boto3
    from botocore.config import Config

    keys = [{"accessKey": KEY, "secretKey": SECRET}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ports | {
        "ip": LOOPBACK,
        "ip.bind": LOOPBACK,
        "s3.ip.bind": LOOPBACK,
        "master.telemetry": "false",
        "s3.port.iceberg": 0,
        "s3.config": "s3.json",
        "s3.localSocket": "s3.sock",
        "filer.localSocket": "filer.sock",
        "master.volumeSizeLimitMB": 256,
        "master.electionTimeout": "1s",
        "volume.max": 100,
        "volume.minFreeSpace": 0,
        "dir": ".",
    }
    command = ["weed", "server", "-s3", *(f"-{key}={value}" for key, value in options.items())]
    client = boto3.client(
        "s3",
        endpoint_url=f"http://{LOOPBACK}:{ports['s3.port']}",
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
        region_name="us-east-1",
        config=Config(retries={"total_max_attempts": 1}),
    )

    def takes_objects():
        assert server.poll() is None, (folder / "log").read_text()
        with suppress(Exception):
            client.create_bucket(Bucket="robots")
        with suppress(Exception):
            return client.put_object(Bucket="robots", Key="ready", Body=b"yes")

    def when_ready():
        eventually(takes_objects, "SeaweedFS")
        return client

    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        yield when_ready
    finally:
        client.close()
        server.kill()
        server.wait()


class Link:
    """Passes bytes to a port. After `budget` bytes it calls `on_spent`, and is dead."""

    def __init__(self, port):
        self.budget, self.sent, self.on_spent = float("inf"), 0, lambda: None
        self.alter = lambda data: data
        self.answer = lambda data: data  # What comes back. None cuts the connection.
        self._ends = []
        self._port, self._listener = port, socket.create_server((LOOPBACK, 0))
        self.url = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def mend(self):
        self.budget, self.sent = float("inf"), 0

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                far = socket.create_connection((LOOPBACK, self._port))
                self._ends += [near, far]
                for ends in ((near, far, True), (far, near, False)):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, is_upward):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                self.sent += len(data) * is_upward
                if self.sent > self.budget:
                    self.on_spent()
                    break
                if (data := (self.alter if is_upward else self.answer)(data)) is None:
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
