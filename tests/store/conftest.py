from tests.fleet.conftest import _own_account, bucket, nas, originals, shelf  # noqa: F401
