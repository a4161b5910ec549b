import io
import json
import subprocess
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect

from dinwatch.core.clip_file import ClipNote, read_note, write_clip
from dinwatch_convert.listening import protocol
from dinwatch_convert.listening.clips import find_clips
from dinwatch_convert.listening.playback import Playback, design_for
from dinwatch_convert.listening.server import create_app
from dinwatch_convert.listening.study import Study
from tests.rig.browser import screenshot
from tests.rig.common import DINWATCH, dinwatch, free_port, rows
from tests.rig.sound import PA_PER_UNIT, RATE, leq_db, measure, noise, tone, write

expect.set_options(timeout=30_000)


@pytest.fixture
def clips(tmp_path):
    """The same samples under three calibrations, so only the notes say which is louder."""
    (folder := tmp_path / "clips").mkdir()
    for name, full_scale_db in (("loud", 130), ("middle", 120), ("quiet", 105)):
        note = ClipNote(full_scale_db=[full_scale_db], source=name)
        write_clip(folder / f"{name}.wav", tone(1000, 60, 0.3)[None] / PA_PER_UNIT, note)
    return folder


class Server:
    def __init__(self, *arguments):
        self.command = [*DINWATCH, "listen", *map(str, arguments), "--port", str(free_port())]
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True)
        self.url = next(line.split()[1] for line in self.process.stdout if line.startswith("Open"))

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def set_level(page, button="Start as a new listener"):
    expect(page.get_by_role("button", name=button)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#reference")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#level-set")).to_be_focused()
    screenshot(page, "listen-level")
    page.keyboard.press("Enter")


def answer(page, count, *keys, picture=None):
    expect(page.locator("#count")).to_contain_text(count)
    expect(page.locator("#playing")).to_have_text("Your answer, please.")
    for key in keys:
        page.keyboard.press(key)
    if picture:
        screenshot(page, picture)
    page.keyboard.press("Enter")


def test_two_listeners_by_keyboard_through_a_closed_page_and_a_killed_server(clips, tmp_path, keep, browse):
    server = keep(Server(clips, "--out", tmp_path / "test"))
    first, second = browse(server.url), browse(server.url, viewport={"width": 380, "height": 700})
    screenshot(first, "listen-welcome")
    for page in (first, second):
        set_level(page)
    for n in (1, 2, 3):
        answer(first, f"Practice {n} of 3", "0")
        answer(second, f"Practice {n} of 3", "0")
    for n in range(1, 10):
        if n == 4:
            first.reload()
            set_level(first, "Continue my test")
        if n == 6:
            expect(first.locator("#playing")).to_have_text("Your answer, please.")
            server.close()
        answer(first, f"Sound {n} of 9", "t", picture="listen-absolute")
        if n == 6:
            expect(first.get_by_role("alert")).to_contain_text("not answering")
            server.start()
        answer(second, f"Sound {n} of 9", "3", "ArrowRight", picture="listen-phone")
    for page in (first, second):
        expect(page.locator("#done")).to_be_visible()
    means = rows("ratings", tmp_path / "test", "--min-listeners", 2)
    assert [(row["annoyance"], row["listeners"]) for row in means] == [(7, 2)] * 3
    assert len(Study(tmp_path / "test" / "answers.sqlite").ratings()) == 18


def test_the_anchored_protocol_with_a_break_a_code_and_questions(clips, tmp_path, keep, browse):
    options = ("--protocol", "anchored", "--anchor", "middle", "--question", "<b>Age</b>?")
    server = keep(
        Server(
            clips, "--out", tmp_path / "test", *options, "--sitting-minutes", 0.01, "--break-minutes", 0.03
        )
    )
    page = browse(server.url)
    set_level(page)
    for count in ("Practice 1", "Practice 2", "Sound 1 of 4", "Sound 2", "Sound 3"):
        answer(page, count, "6", picture="listen-anchored")
        expect(page.locator("#break")).to_be_visible()
        screenshot(page, "listen-break")
        page.locator("#rested").click()
    code, page = page.locator("#own-code").text_content(), browse(server.url)
    page.locator("#code").fill(code.lower())
    page.keyboard.press("Enter")
    page.locator("#reference").click()
    page.locator("#level-set").click()
    answer(page, "Sound 4 of 4", "6")
    page.get_by_label("<b>Age</b>?").fill("41")
    screenshot(page, "listen-questions")
    page.keyboard.press("Enter")
    expect(page.locator("#done")).to_be_visible()
    report = json.loads(
        dinwatch("ratings", tmp_path / "test", "--min-listeners", 1, "--format", "json").stdout
    )
    assert [(row["clip"], row["relative_annoyance"]) for row in report["clips"]] == [
        ("loud.wav", 2),
        ("quiet.wav", 2),
    ]
    assert report["listeners"][0]["<b>Age</b>?"] == "41"


def decoded(wav):
    return soundfile.read(io.BytesIO(wav))[0].T


def test_one_gain_keeps_the_levels_of_clips_anchor_and_reference(clips):
    found = find_clips(clips, None)
    design = design_for("anchored", found, found[1], [])
    playback = Playback(design, found)
    assert measure(decoded(playback.reference()) * design.pa_per_unit)[0].laeq_db == pytest.approx(
        60, abs=0.1
    )
    for stimulus, db in zip(design.stimuli, (70, 45), strict=True):
        sound = decoded(playback.trial(stimulus))
        anchor, pause, clip = np.split(
            sound * design.pa_per_unit, [round(0.3 * RATE), round(1.8 * RATE)], axis=1
        )
        assert [leq_db(part[:, 1000:-1000]) for part in (anchor, clip)] == pytest.approx([60, db], abs=0.05)
        assert not pause.any() and np.abs(sound).max() < 0.9


def test_the_server_gives_nothing_away_and_takes_each_answer_once(clips, tmp_path):
    found = find_clips(clips, None)
    design = design_for("absolute", found, None, [])
    study = Study.create_or_resume(tmp_path / "test", design)
    local, open_ = (
        create_app(
            study, Playback(design, found), protocol.Sittings(2400, 600), on_loopback=loopback
        ).test_client()
        for loopback in (True, False)
    )
    assert local.get("/", headers={"Host": "elsewhere.example"}).status_code == 400
    assert local.post("/api/listeners").status_code == 403
    assert open_.post("/api/listeners", headers={"X-Invitation": "guess"}).status_code == 403
    assert [
        open_.get(f"/api/{path}").status_code for path in ("state", "design", "reference", "sound/0")
    ] == [403] * 4
    own = {"X-Code": open_.post("/api/listeners", headers={"X-Invitation": study.invitation}).json["code"]}
    assert open_.get("/api/sound/1", headers=own).status_code == 409
    assert open_.post("/api/answers", headers=own, json={"trial": 0, "rating": 11}).status_code == 400
    replies = [open_.post("/api/answers", headers=own, json={"trial": t, "rating": 7}) for t in (0, 0, 5, 1)]
    assert [reply.json["trial"] for reply in replies] == [1, 1, 1, 2]
    assert not any(word in replies[-1].text for word in ("rating", ".wav"))


def test_a_changed_test_is_not_resumed_and_an_uncalibrated_or_harmful_one_not_begun(clips, tmp_path, keep):
    keep(Server(clips, "--out", tmp_path / "test")).close()
    write(clips / "new.wav", tone(1000, 70, 1))
    listen = ("listen", clips, "--out", tmp_path / "test", "--port", 0)
    assert "give --full-scale-db" in dinwatch(*listen, status=2).stderr
    assert "too loud" in dinwatch(*listen, "--full-scale-db", 160, status=2).stderr
    assert "other clips" in dinwatch(*listen, "--full-scale-db", 120, status=2).stderr


@given(st.integers(2, 300), st.text(max_size=5))
def test_every_clip_comes_three_times_and_never_twice_running(count, seed):
    stimuli = [protocol.Stimulus(str(n), 8, n, "") for n in range(count)]
    order = [
        t.stimulus.name
        for t in protocol.trials(protocol.Design("absolute", stimuli, None, [], 1), seed)
        if not t.is_practice
    ]
    assert Counter(order) == {s.name: 3 for s in stimuli} and all(a != b for a, b in pairwise(order))


def test_no_sitting_lasts_over_40_minutes():
    sittings, answered_s, now_s, began_s, lengths_s = protocol.Sittings(2400, 600), [], 0, 0, []
    for _ in range(700):
        if rest_s := protocol.break_left_s(answered_s, now_s, 8, sittings):
            assert rest_s == 600
            lengths_s.append(now_s - began_s)
            began_s = now_s = now_s + rest_s
            assert not protocol.break_left_s(answered_s, now_s, 8, sittings)
        answered_s.append(now_s := now_s + 12)
    assert len(lengths_s) == 3 and all(2300 < length_s <= 2400 for length_s in lengths_s)


def test_stimuli_cover_the_kinds_of_sound_in_a_corpus(tmp_path):
    (corpus := tmp_path / "corpus").mkdir()
    write(corpus / "hiss.wav", np.concatenate([noise(60 + n / 10, 8, seed=n) for n in range(12)], axis=1))
    for name, modulation_hz in (("rough", 70), ("beating", 4), ("steady", 0)):
        write(corpus / f"{name}.wav", tone(1000, 70, 8, modulation_hz=modulation_hz))
    options = ("stimuli", corpus, "--full-scale-db", 120, "--out", tmp_path / "chosen")
    assert "only 15" in dinwatch(*options, "--count", 16, status=2).stderr
    chosen = rows(*options, "--count", 4)
    assert {row["from"]: row["stands_for"] for row in chosen} == {
        "hiss.wav": 12,
        "rough.wav": 1,
        "beating.wav": 1,
        "steady.wav": 1,
    }
    for row in chosen:
        path = tmp_path / "chosen" / row["clip"]
        assert (read_note(path).full_scale_db, read_note(path).source) == ([120], row["from"])
        assert measure(soundfile.read(path)[0].T * PA_PER_UNIT)[0].laeq_db == row["laeq_db"]
