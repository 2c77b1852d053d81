import shutil
from types import SimpleNamespace

import pytest

from rigd_drivers.sim.events import Event
from tests.console.browsing import CHROMIUM, chromium, page_of
from tests.console.serving import serving
from tests.console.texts import MARKUP, TOKEN
from tests.episode.takes import TINY, record


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    """A store of three episodes, oldest first. The last has lost many frames of one camera."""
    root = tmp_path_factory.mktemp("console")
    cameras = {"top": TINY, "front": {**TINY, "view": "front"}}
    drops = [Event(time_ns=0, kind="drops", device="front", amount=30)]
    paths = [
        record(root, seconds=0.5, cameras={"top": TINY}, operator="ann"),
        record(root, seconds=0.5, cameras={"top": TINY}, operator=MARKUP, task=MARKUP),
        record(root, seconds=2, cameras=cameras, operator="ann", events=drops),
    ]
    return SimpleNamespace(root=root, paths=paths, ids=[path.stem for path in paths])


@pytest.fixture(scope="session")
def _reviewing(recorded):
    with serving("review", recorded.root) as server:
        yield server


@pytest.fixture
def review(recorded, _reviewing):
    """`rigd review` on that store, with no labels yet."""
    shutil.rmtree(recorded.root / "labels", ignore_errors=True)
    return _reviewing


@pytest.fixture(scope="session")
def guarded(recorded):
    """`rigd review` on that store, with a shared token."""
    with serving("review", recorded.root, token=TOKEN) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("needs chromium on the PATH")
    with chromium() as opened:
        yield opened


@pytest.fixture
def review_page(browser, review):
    with page_of(browser, review.url) as page:
        yield page
