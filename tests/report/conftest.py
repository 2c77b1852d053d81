from tests.fleet.conftest import _own_account, originals, shelf  # noqa: F401
