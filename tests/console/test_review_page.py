"""Review in a real browser, with no daemon."""

import shutil

import numpy as np
from playwright.sync_api import expect

import rigd
from tests.console.texts import MARKUP
from tests.episode.takes import TINY, record
from tests.fleet import stores

# The pixels that each video shows, once no seek is under way.
SETTLED = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const videos = [...document.querySelectorAll("video")];
  do { await frame(); await frame(); } while (videos.some((v) => v.seeking || v.readyState < 2));
  return videos.map((video) => {
    const pen = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
    pen.drawImage(video, 0, 0);
    return [...pen.getImageData(0, 0, video.videoWidth, video.videoHeight).data];
  });
}"""


def open_episode(page, review, episode_id):
    page.goto(f"{review.url}#review/{episode_id}")
    expect(page.locator(".stage header")).to_contain_text(episode_id)


def meta_of(path):
    with rigd.open_episode(path) as episode:
        return episode.meta


def sign(page, name):
    page.get_by_label("Reviewing as").fill(name)
    page.keyboard.press("Enter")


def test_each_camera_shows_the_frame_of_that_instant_despite_drops(review_page, review, recorded):
    page = review_page
    open_episode(page, review, recorded.ids[2])
    expect(page.locator(".stage > .notice").first).to_contain_text("front camera")
    expect(page.locator(".plot canvas")).to_have_count(3)
    with rigd.open_episode(recorded.paths[2]) as episode:
        frames = {n: np.array(list(c.frames()), float) for n, c in sorted(episode.cameras.items())}
        times_s = {n: (episode.cameras[n].time_ns - episode.meta["start_ns"]) / 1e9 for n in frames}
    assert len(frames["top"]) - len(frames["front"]) > 5

    def assert_shows(time_s):
        for (name, decoded), pixels in zip(frames.items(), page.evaluate(SETTLED), strict=True):
            shown = np.reshape(pixels, (*decoded.shape[1:3], 4))[..., :3]
            nearest = np.abs(decoded - shown).mean(axis=(1, 2, 3)).argmin()
            assert nearest == np.searchsorted(times_s[name], time_s + 1e-4) - 1, name

    page.get_by_label("Time").fill("1.5")
    assert_shows(1.5)
    page.keyboard.press("ArrowRight")
    assert_shows(times_s["front"][np.searchsorted(times_s["front"], 1.5)])
    page.keyboard.press("Space")
    expect(page.locator(".time b")).to_have_text("0:02.00")
    assert_shows(2)


def test_every_label_can_be_set_and_others_changes_are_kept(review_page, review, recorded):
    page, path = review_page, recorded.paths[2]
    changes = page.locator(".history li:not(.quiet)")
    open_episode(page, review, path.stem)
    page.keyboard.press("4")
    expect(page.get_by_role("alert")).to_contain_text("Say who you are")
    sign(page, "bo")
    expect(changes).to_have_count(1)

    found, start_ns = meta_of(path)["segments"], meta_of(path)["start_ns"]
    theirs = {"start_ns": start_ns, "stop_ns": start_ns + 1, "kind": "recovery"}
    others = {"by": "cy", "paraphrases": ["theirs"], "segments": [*found, theirs]}
    review.http.post(f"/api/episodes/{path.stem}/labels", json=others).raise_for_status()
    page.get_by_label("Paraphrases").fill("mine\n\nmine too ")
    page.get_by_label("Instruction").fill("sift flour")
    page.get_by_label("Notes").fill(MARKUP)
    page.get_by_label("Kind of segment").select_option("intervention")
    for time_s, key in (("0.5", "i"), ("1.25", "o")):
        page.get_by_label("Time").fill(time_s)
        page.keyboard.press(key)
    page.keyboard.press("p")
    expect(changes).to_have_count(7)

    meta = meta_of(path)
    assert (meta["outcome"], meta["failure_class"]) == ("failure", "collision")
    assert (meta["task"], meta["notes"], meta["person_in_view"]) == ("sift flour", MARKUP, True)
    assert meta["paraphrases"] == ["mine", "mine too", "theirs"]
    *kept, recovery, mine = meta["segments"]
    assert (kept, recovery["kind"], mine["kind"]) == (found, "recovery", "intervention")
    assert (mine["start_ns"] - start_ns, mine["stop_ns"] - start_ns) == (5e8, 1.25e9)
    expect(page.locator(".stage header")).to_contain_text("Refused")
    page.get_by_label("Remove recovery").click()
    expect(changes).to_have_count(8)
    assert meta_of(path)["segments"] == [*found, mine]


def test_filters_work_and_users_text_stays_text(review_page, review, recorded):
    page = review_page
    page.goto(review.url)
    expect(page.locator(".stage header")).to_contain_text(recorded.ids[2])
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_label("Filter by operator").select_option(MARKUP)
    expect(page.locator(".episodes b")).to_have_text([MARKUP])
    assert page.locator("main img").count() == 0
    expect(page.locator("nav a")).to_have_text(["Review", "Second review"])


def test_tags_and_an_exclusion_are_set_shown_and_filtered_by(review_page, review, recorded):
    page, (path, other, _) = review_page, recorded.paths
    stores.rigd("label", path, "--tag", "old=1", "--operator", "cy", "--consent", "C-7")
    open_episode(page, review, path.stem)
    header, listed = page.locator(".stage header"), page.locator(".episodes a")
    for text in ("cy (mended)", "consent C-7 (mended)", "old: 1"):
        expect(header).to_contain_text(text)
    sign(page, "bo")
    stores.rigd("label", path, "--tag", "theirs=kept")
    page.get_by_label("Tags").fill(f"light = dim\nodd={MARKUP}")
    page.get_by_label("Excluded because").fill("the cat walked in")
    page.keyboard.press("Enter")
    expect(header).to_contain_text("Excluded")
    meta = meta_of(path)
    assert meta["tags"] == {"theirs": "kept", "light": "dim", "odd": MARKUP}
    assert (meta["excluded"], meta["outcome"]) == ("the cat walked in", "success")

    page.get_by_label("Filter by verdict").select_option("excluded")
    expect(listed).to_contain_text(["Excluded"])
    expect(listed).to_have_count(1)
    page.get_by_label("Filter by verdict").select_option("")
    expect(listed).to_have_count(3)
    page.get_by_label("Filter by tag").select_option("light=dim")
    expect(listed).to_have_count(1)
    expect(listed).to_have_attribute("href", f"#review/{path.stem}")
    page.get_by_label("Filter by tag").select_option("")
    expect(listed).to_have_count(3)
    page.get_by_label("Filter by ID").fill(f"{path.stem} {other.stem[-8:]}")
    page.keyboard.press("Enter")
    expect(listed).to_have_count(2)

    page.get_by_label("Excluded because").fill("")
    page.keyboard.press("Enter")
    expect(header).not_to_contain_text("Excluded")
    assert meta_of(path)["excluded"] is None and page.locator("main img").count() == 0


def test_a_restored_take_says_so(review_page, review, recorded, request):
    discarded = {"termination": "discarded", "outcome": None}
    path = record(recorded.root, seconds=0.5, cameras={"top": TINY}, **discarded)
    request.addfinalizer(path.unlink)
    assert stores.rigd("restore", path, "--success", "--by", "bo").status == 0
    open_episode(review_page, review, path.stem)
    expect(review_page.locator(".stage header")).to_contain_text("SavedRestored")
    expect(review_page.locator(".history")).to_contain_text("Restored; Outcome: success")


def test_the_second_review_is_blind_and_changes_no_label(review_page, review, recorded):
    page, asked = review_page, []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{review.url}#second")
    sign(page, "ann")
    expect(page.locator(".stage")).to_contain_text("1 episode in your queue")
    playback = review.http.get(f"/page/playback/{recorded.ids[1]}").text
    assert "success" not in playback
    page.keyboard.press("3")
    page.keyboard.press("Enter")
    expect(page.locator(".stage")).to_contain_text("another reviewer")
    expect(page.locator(".scores")).to_contain_text("0 of 1")
    expect(page.locator(".dispute")).to_contain_text("Success, then failure")
    assert not [url for url in asked if url.endswith(recorded.ids[1]) and "/api/" in url]
    assert meta_of(recorded.paths[1])["outcome"] == "success"


def test_a_recalled_episode_says_so(review_page, review, recorded, request):
    request.addfinalizer(lambda: shutil.rmtree(recorded.root / "recalls"))
    open_episode(review_page, review, recorded.ids[0])
    header = review_page.locator(".stage header")
    expect(header).not_to_contain_text("ecall")
    made = stores.rigd("recall", recorded.root, "--since", "2026-01-01", "--json").json
    open_episode(review_page, review, recorded.ids[1])
    for text in ("Saved", "Recalled", made["id"]):
        expect(header).to_contain_text(text)
