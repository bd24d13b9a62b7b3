import csv
import json
import shutil

import pytest
import soundfile

MARKUP = '<img src=x onerror="document.title=1">'


@pytest.fixture
def show(browser, out, tmp_path):
    """Opens a copy of the report away from every other file, and fails on any request or error."""
    page, trouble = browser.new_page(), []
    alone = tmp_path / "alone.html"
    page.on("request", lambda request: request.url.startswith(("data:", alone.as_uri())) or trouble.append(request.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))

    def show():
        page.goto(shutil.copy(out / "report.html", alone).as_uri())
        return page

    yield show
    page.close()
    assert not trouble


def test_the_report_shows_the_scores_and_plays_the_worst_clip(challenge, score, table, swap, show, out, tmp_path):
    other, worst = shutil.copytree(out, tmp_path / "other"), "track2/dev/remix/000001_000011"
    swap(out / worst)
    (out / "track1/dev/mix/000000/s1.wav").unlink()
    faces = [{"file": "s1.wav", "votes": {MARKUP: 2.0}}]
    (out / worst / "result.json").write_text(json.dumps({"format_version": 1, "faces": faces}))
    score(f"compare=[{other}]", "trained_on=[si_sdr]", "worst_clips=8")

    page = show()

    titles = ["Scores", "Where SI-SDR is lost", "Votes", "Comparison", "Mean rank", "Distributions", "Worst clips"]
    assert page.locator("h2").all_inner_texts() == [*titles, "Problems", "Models"]
    name, overall = page.locator("tbody td").all_inner_texts()[:2]
    assert (name, overall.split()[0]) == ("SI-SDR (dB) †", f"{float(table('summary.csv')[0]['si_sdr']):.2f}")
    text = page.inner_text("body")
    assert all(part in text for part in (MARKUP, "top five teams", "s1.wav is missing", "The voices are swapped"))
    assert page.locator("article h3").all_inner_texts() == [worst]
    assert "+2.00 nats" in text
    widths = page.locator(".bar .part2").evaluate_all("parts => parts.map(part => part.offsetWidth)")
    assert widths[1] == 0 < widths[0] < widths[2]  # track 1, overall, track 2
    assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True] * 5

    page.click("h1")
    page.locator("audio").first.evaluate("audio => audio.play()")
    played = "audio => new Promise(done => audio.ontimeupdate = () => done([audio.currentTime > 0, audio.duration]))"
    assert page.locator("audio").first.evaluate(played) == [True, 1.5]
    playing = "players => players.map(player => !player.paused)"
    page.locator("audio").evaluate_all("players => players.forEach(player => player.loop = true)")
    for started in (0, 2):
        page.locator("audio").nth(started).evaluate("audio => audio.play()")
    assert page.locator("audio").evaluate_all(playing) == [False, False, True, False, False]

    assert page.locator(".scroll").evaluate_all("boxes => boxes.every(box => box.scrollWidth <= box.clientWidth)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_failed_separation_is_bad_but_not_swapped(challenge, score, table, show, write, out):
    score()
    assert "No clip is swapped or scores badly" in show().inner_text("body")

    clip = "track1/dev/remix/000001_000011"
    first, second = (soundfile.read(challenge / clip / name)[0] for name in ("s1.wav", "s2.wav"))
    write(out / clip / "s1.wav", 0.95 * first + second)
    write(out / clip / "s2.wav", first + 0.95 * second)
    score()

    assert table("items.csv", "key")[f"{clip}/s1"]["assignment_accuracy"] == "0.0"
    (shown,) = show().locator("article").all_inner_texts()
    assert clip in shown and "swapped" not in shown


def test_names_stay_text_in_the_page_and_in_the_csv(score, table, show, root, out, voice, write):
    names = [f"={MARKUP}", "@SUM(A1)", "-1+2"]
    write(root / "a.wav", voice(0))
    with (root / "manifest.csv").open("w", newline="") as file:
        rows = [[name, "a.wav", "a.wav", f"+{name}", name] for name in names]
        csv.writer(file).writerows([["id", "mixture", "s1", "s1_speaker", "scene"], *rows])
    for name in names:
        write(out / name / "s1.wav", voice(1))
    score("data=manifest")

    items = table("items.csv")
    assert [(row["key"], row["speaker_id"]) for row in items] == [(f"'{name}/s1", f"'+{name}") for name in names]
    assert items[0]["si_sdr"].startswith("-")
    page = show()
    assert page.locator("article h3").all_inner_texts() == names
    assert page.locator("img[src=x]").count() == 0
