"""Review of a shift in which a camera slipped, and was corrected."""

import h5py
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.browsing import page_of
from tests.console.serving import serving
from tests.console.test_review_page import open_episode
from tests.console.texts import MARKUP
from tests.store.slips import Shift

SLIP_MS = 22


@pytest.fixture(scope="module")
def slipped(tmp_path_factory):
    """A take that a wrong correction refused, and three that a right one rescued."""
    shift = Shift(tmp_path_factory.mktemp("review"), tmp_path_factory.getbasetemp())
    for skew_ms in (0, SLIP_MS, SLIP_MS, SLIP_MS):
        shift.take(skew_ms)
    wrong = "--id", shift.ids[0], "--camera", "top", "--ms", 30, "--why", MARKUP, "--apply"
    assert shift.rigd("retime", *wrong).status == 0
    with serving("review", shift.root) as server:
        yield shift, server


def test_playback_and_plots_have_the_correction_taken_out(slipped):
    shift, server = slipped
    (camera,) = server.http.get(f"/page/playback/{shift.ids[2]}").json()["cameras"]
    start_ns = server.http.get(f"/api/episodes/{shift.ids[2]}").json()["meta"]["start_ns"]
    with h5py.File(shift.store.locate(shift.ids[2])) as file:
        true_s = (file["cameras/top/time_ns"][()] - start_ns) / 1e9 - SLIP_MS / 1e3
    np.testing.assert_allclose(camera["times_s"], true_s, atol=0.003)
    plotted_ms = [each["skew_ms"] for each in camera["skews"] if each["skew_ms"] is not None]
    assert plotted_ms and np.abs([camera["skew"]["skew_ms"], *plotted_ms]).max() < 5


def test_the_page_tells_what_was_corrected_rescued_and_refused(browser, slipped):
    shift, server = slipped
    with page_of(browser, server.url) as page:
        header, plot = page.locator(".stage header"), page.locator(".skews .plot")
        open_episode(page, server, shift.ids[2])
        expect(header).to_contain_text("SavedRescuedCorrected")
        expect(page.locator(".stage > .notice")).to_contain_text("rescued. 3 takes found the top")
        for text in ("Timed with no model of the rig", "Corrected by +2", "from 3 takes, pooled"):
            expect(plot).to_contain_text(text)
        open_episode(page, server, shift.ids[0])
        expect(header).to_contain_text("Refused afterwards")
        expect(plot).to_contain_text("Corrected by +30.0 ms, from a person")
        expect(page.locator(".history")).to_contain_text(MARKUP)
        assert page.locator("main img").count() == 0
