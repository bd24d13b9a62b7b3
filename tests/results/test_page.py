"""The page, in a real browser and from disk."""

import shlex
from dataclasses import replace

import numpy as np
import pytest
from made_results import heard, made_result
from scenes import Picture, Track, save

from lipsplit.media.recording import open_recording
from lipsplit.media.selection import WHOLE, Selection
from lipsplit.results.project import Transcript
from lipsplit.results.saved import correct
from lipsplit.results.tracks import Word

TITLE, NAME = '<img src=x onerror="document.title=1"><script>&.mp4', "</script><b>Zoë #1 & 100%"
WORDS = [Word(" Hello", 0.4, 1, 0, 15), Word(" <i>there</i>", 2.4, 3, 1, 65), Word(" again.", 6.2, 7, 0, 165)]
SHOWN = """async () => {
    const { shownSpeakers } = await import("lipsplit/state.js");
    const times = (spans) => spans.map(({ start, end }) => [start, end]);
    return shownSpeakers().map((x) => [x.label, x.name, times(x.turns), times(x.doubts), x.words.length]);
}"""


def filmed(path, selection=WHOLE, seconds=10, **picture):
    images = [np.full((180, 320, 3), 90, np.uint8)] * (25 * seconds)
    sound = made_result().recording.sound[: 16_000 * seconds]
    images = [np.rot90(image) if "rotation" in picture else image for image in images]
    return open_recording(save(path, Picture(images, **picture), Track(sound, "pcm_s16le")), selection)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    result = made_result(recording=filmed(tmp_path_factory.mktemp("video") / TITLE)).named({"face2": NAME})
    project = replace(result.project, transcript=Transcript("typed", None, WORDS))
    return replace(result, project=project, warnings=["it is <b>cut short"])


@pytest.fixture
def folder(result, tmp_path):
    result.save(tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "it's moved #1+")


@pytest.fixture
def page(browser, folder):
    page, trouble = browser.new_page(), []
    page.on("request", lambda sent: sent.url.startswith(("data:", "blob:", "file:")) or trouble.append(sent.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.goto((folder / "index.html").as_uri())
    yield page
    assert not trouble and page.is_hidden("#problem")
    page.close()


def drag(page, label, start, end):
    lane = page.locator(f"[data-label={label}] .lane").bounding_box()
    left, right = (lane["x"] + lane["width"] * time / 10 for time in (start, end))
    page.mouse.move(left, lane["y"] + 10)
    page.mouse.down()
    page.mouse.move(right, lane["y"] + 10)
    page.mouse.up()


def test_a_face_plays_its_voice_in_step_and_names_stay_text(page):
    assert page.title() == page.inner_text("h1") == TITLE and page.inner_text("#warnings") == "it is <b>cut short"
    page.click(f"#stage button:has-text('{NAME}')")
    page.wait_for_function("voice.currentTime > 1 && !voice.paused && player.muted")
    page.wait_for_function("!player.paused && Math.abs(voice.currentTime - player.currentTime) < 0.05")
    page.keyboard.press("Space")
    page.wait_for_function("voice.paused && player.paused")
    page.click("#everyone")
    page.keyboard.press("Space")
    page.wait_for_function("voice.paused && !player.paused && !player.muted")


def test_a_doubt_and_a_word_are_heard_from_a_little_before_them(page):
    page.evaluate("voice.addEventListener('play', () => { window.began = [voice.currentTime, voice.readyState] })")
    assert "0:06.0 to 0:07.0" in page.text_content("#doubts")
    for jump, start, file in (
        (lambda: page.keyboard.press("n"), 5.2, "face1.wav"),
        (lambda: page.click("text=<i>there</i>"), 1.6, "Zo%C3%AB"),
    ):
        page.evaluate("window.began = null")
        jump()
        began, readiness = page.wait_for_function("window.began").json_value()
        assert start - 0.01 < began < start + 0.7 and readiness >= 3 and file in page.get_attribute("#voice", "src")


def test_edits_survive_a_reload_and_the_command_gives_what_the_page_showed(page, folder, command, tmp_path):
    drag(page, "face1", 2.2, 4)
    page.keyboard.press("x")
    drag(page, "other", 8.5, 8.7)
    page.select_option("#target", label="a new person")
    page.click("#give")
    page.click("[data-label=voice1] button.tool")
    page.keyboard.type("Guest\n")
    drag(page, "face1", 5.9, 6.5)
    page.click("#confirm")
    before_joining = page.evaluate(SHOWN)
    page.select_option("#target", "face2")
    page.click("#join")
    assert page.locator(".row").count() == 3
    page.reload()
    assert page.locator(".row").count() == 3
    page.keyboard.press("Control+z")
    assert page.evaluate(SHOWN) == before_joining

    with page.expect_download() as download:
        page.click("text=Apply 4 edits")
    *arguments, file = shlex.split(page.inner_text("#command"))
    assert arguments == ["lipsplit", "correct", str(folder)] and file.endswith(download.value.suggested_filename)
    download.value.save_as(tmp_path / "edits.json")
    assert command(*arguments[1:], tmp_path / "edits.json")[0] == 0 and heard(folder, "Guest.wav").any()
    assert before_joining == [
        [x.label, x.name, *([[s.start, s.end] for s in spans] for spans in (x.turns, x.doubtful)), len(x.words)]
        for x in correct(folder, tmp_path / "edits.json")
    ]
    page.reload()
    assert page.evaluate(SHOWN) == before_joining and page.is_disabled("#apply") and page.is_enabled("#undo")


def test_an_edit_is_heard_before_it_is_applied(page):
    page.evaluate("""() => {
        const play = Audio.prototype.play;
        window.played = new Set();
        Audio.prototype.play = function () { played.add(this); return play.call(this); };
    }""")
    drag(page, "face1", 0.1, 9)
    page.select_option("#target", "other")
    page.keyboard.press("g")
    page.keyboard.press("r")
    audible = "[...played].filter((x) => x.currentTime > 0.3 && !x.paused && x.volume).map((x) => x.src.slice(-12))"
    page.wait_for_function(f"{audible}.join() == 'stream1.wave'")


def test_the_link_saves_the_track_and_going_back_restores_the_place(page, folder):
    link = page.locator("[data-label=face1] a[href='.face1.wav.']")
    with page.expect_download() as download:
        link.click()
    assert download.value.suggested_filename == "face1.wav"
    assert download.value.path().read_bytes() == (folder / "face1.wav").read_bytes()
    page.keyboard.press("2")
    page.keyboard.press("ArrowRight")
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function("player.currentTime == 3")
    assert page.get_attribute("[data-label=face2] .listen", "aria-pressed") == "true"


def test_nothing_sticks_out_at_320_pixels(page):
    page.set_viewport_size({"width": 320, "height": 640})
    drag(page, "face1", 1, 2)
    assert page.is_visible("#give") and page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.parametrize(
    ("name", "picture", "selection"),
    [
        ("a.mov", {"rotation": 90}, WHOLE),
        ("a.mp4", {"pixels": "yuv422p10le"}, WHOLE),
        ("a.avi", {"codec": "mpeg4"}, WHOLE),
        ("a.mp4", {"start": 0.4}, WHOLE),
        ("a.mp4", {}, Selection(1, 2)),
    ],
)
def test_any_picture_is_upright_and_as_long_as_the_tracks(browser, tmp_path, name, picture, selection):
    recording = filmed(tmp_path / name, selection, seconds=2, **picture)
    seconds = len(recording.sound) / 16_000
    made_result([(0, 0, 0, 1, 1)], seconds, recording=recording).save(tmp_path / "out", sample_rate=16_000)
    page = browser.new_page()
    page.goto((tmp_path / "out/index.html").as_uri())
    page.wait_for_function("player.readyState == 4")
    assert page.evaluate("[player.videoWidth, player.videoHeight]") == [320, 180]
    assert page.evaluate("player.duration") == pytest.approx(seconds, abs=0.1)
    assert ("excerpt, from 0:01.0 to 0:02.0" in page.inner_text("header")) == selection.is_excerpt
    page.close()
