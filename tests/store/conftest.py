from tests.fleet.conftest import _own_account, bucket, nas, originals, s3, shelf  # noqa: F401
