import csv
import io
import json

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch_convert.listening.answers import Answers, read_answers
from dinwatch_convert.listening.screening import Limits, screen
from dinwatch_convert.listening.simulated_jury import simulated_ratings
from tests.rig.common import dinwatch


def answers(rows, protocol="absolute"):
    result = Answers(protocol)
    for row in rows:
        result.add(*row)
    return result


def jury(listeners=14, unsteady=()):
    """Ten clips, clip n rated n, n and n + 1; the pairs in `unsteady` get n + 2 instead."""
    return [
        (f"L{listener}", f"c{clip}", min(10, clip + step * (1 + ((listener, clip) in unsteady))))
        for listener in range(listeners)
        for clip in range(10)
        for step in (0, 0, 1)
    ]


def table(path, rows, header=("listener", "clip", "rating")):
    with path.open("w") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def test_each_rule_at_its_boundary(tmp_path):
    unsteady = {(0, 0), (0, 1), (0, 2), (1, 3), (1, 4), (2, 4)}
    done = dinwatch("ratings", table(tmp_path / "r.csv", jury(16, unsteady)), "--format", "csv")
    assert done.stdout.startswith("clip,annoyance,listeners,")
    kept = {
        row["clip"]: (float(row["annoyance"]), int(row["listeners"]))
        for row in csv.DictReader(io.StringIO(done.stdout))
    }
    assert "c4" not in kept and kept["c3"] == (3.3333, 14) and kept["c0"] == (0.3333, 15)
    for reason in (
        "on 3 of 10 clips",
        "the ratings 3, 3, 5 differ by 2 or more",
        "13 listeners are left, and 14 are needed",
    ):
        assert reason in done.stderr
    relaxed = json.loads(
        dinwatch("ratings", tmp_path / "r.csv", "--difference", 3, "--format", "json").stdout
    )
    assert relaxed["dropped"] == [] and [row["clips"] for row in relaxed["distribution"]] == [1] * 10


def test_too_few_listeners_is_an_error_with_its_cure(tmp_path):
    assert "--min-listeners" in dinwatch("ratings", table(tmp_path / "r.csv", jury(3)), status=2).stderr


def test_the_interval_is_students():
    (clip,) = screen(answers([("a", "c", 4), ("b", "c", 5), ("c", "c", 6)]), Limits(listeners=3)).clips
    assert (clip["ci95_low"], clip["ci95_high"]) == pytest.approx((5 - 2.484, 5 + 2.484), abs=1e-3)


@given(st.integers(0, 10**6))
def test_screening_removes_the_careless_simulated_listeners_only(seed):
    result = screen(answers(simulated_ratings({f"c{n}": n / 6 for n in range(60)}, 20, 4, seed)), Limits())
    assert all(row["kept"] == ("careful" in row["listener"]) for row in result.listeners)


@given(st.permutations(jury(4, {(0, 1), (2, 5)})))
def test_the_order_of_the_rows_changes_nothing(rows):
    limits = Limits(listeners=2)
    assert screen(answers(rows), limits).clips == screen(answers(jury(4, {(0, 1), (2, 5)})), limits).clips


def test_anchored_listeners_need_consistency_and_concordance(tmp_path):
    def listener(name, rate, repeat=lambda value: value):
        return [(name, f"c{n}", rate(n) + 4) for n in range(-3, 4)] + [(name, "c1", repeat(rate(1)) + 4)]

    rows = [row for name in "abcde" for row in listener(name, lambda n: n)]
    rows += (
        listener("contrary", lambda n: -n)
        + listener("flat", lambda n: 0)
        + listener("fickle", lambda n: n, lambda v: v - 2)
    )
    options = ("ratings", table(tmp_path / "r.csv", rows), "--protocol", "anchored", "--format", "json")
    assert "--equal-at" in dinwatch(*options, status=2).stderr
    report = json.loads(dinwatch(*options, "--equal-at", 4).stdout)
    assert {row["listener"]: row["reason"] for row in report["dropped"]} == {
        "contrary": "concordance -1.0 is under 0.8",
        "flat": "concordance 0.0 is under 0.8",
        "fickle": "consistency 0.667 is under 0.7",
    }
    assert all(
        "annoyance" not in row and row["relative_annoyance"] == int(row["clip"][1:])
        for row in report["clips"]
    )


def test_a_workbook_with_a_title_and_other_names_gives_the_same(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Scores")
    for row in [
        ["Jury, March"],
        [],
        ["Score", "Stimulus", "Subject"],
        *([r, c, f"{n} "] for n, c, r in jury()),
        [None, "c1", "l1"],
    ]:
        sheet.append(row)
    book.save(tmp_path / "r.xlsx")
    assert read_answers(tmp_path / "r.xlsx") == read_answers(table(tmp_path / "r.csv", jury()))


def test_a_clips_name_stays_text(tmp_path):
    path = table(tmp_path / "r.csv", [("a", "=cmd()", 5), ("b", "=cmd()", 6)])
    assert "\n'=cmd(),5.5,2," in dinwatch("ratings", path, "--min-listeners", 2, "--format", "csv").stdout


def test_a_name_typed_in_two_ways_is_one_listener(tmp_path):
    rows = [("Jos\xe9", "c1", 5), ("JOSE\u0301.", "c1", 6)]
    assert read_answers(table(tmp_path / "r.csv", rows)).ratings == {"Jos\xe9": {"c1": [5, 6]}}
