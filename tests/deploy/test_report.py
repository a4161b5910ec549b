import json
import random
from zoneinfo import ZoneInfo

import pytest

from dinwatch.core.errors import UserError
from dinwatch_deploy.hub import schema
from dinwatch_deploy.report.exclusions import read_exclusions
from dinwatch_deploy.report.tables import highly_annoyed_percent
from tests.rig.browser import screenshot
from tests.rig.common import dinwatch, rows
from tests.rig.hub import store
from tests.rig.readings import moment, stretch

LONDON = ("--timezone", "Europe/London")


@pytest.fixture
def readings():
    """Four days around the spring change of the clocks: 60 dB, then 55, and a storm for one hour."""

    def level(start_s):
        return (
            90
            if 0 <= start_s - moment("2027-03-26T12:00Z") < 3600
            else 60
            if start_s < moment("2027-03-28T06:00Z")
            else 55
        )

    return stretch("2027-03-26T07:00Z", "2027-03-30T06:00Z", level, step_s=60)


def saved(path, readings, **options):
    path.write_text("".join(json.dumps(reading) + "\n" for reading in readings), **options)
    return path


def test_days_from_a_shuffled_file_with_duplicates_and_from_the_hubs_database_agree(tmp_path, readings):
    days = rows("report", saved(tmp_path / "r.jsonl", readings), *LONDON)
    assert [(day["date"], day["lden_db"], day["coverage"]) for day in days[1:]] == [
        ("2027-03-27", 66.4, 1),
        ("2027-03-28", 61.4, 1),
        ("2027-03-29", 61.4, 1),
    ]
    messy = random.Random(0).sample(readings + readings[300:360], len(readings) + 60)
    assert rows("report", saved(tmp_path / "m.jsonl", messy, encoding="utf-16"), *LONDON) == days
    store(
        schema.open_database(str(tmp_path / "hub.sqlite"), create=True),
        [("n1/reading", reading) for reading in messy],
        0,
    )
    assert rows("report", tmp_path / "hub.sqlite", *LONDON) == days
    assert (
        rows("report", tmp_path / "hub.sqlite", *LONDON, "--first", "2027-03-27", "--last", "2027-03-28")
        == days[1:3]
    )


def test_exclusions_a_facade_and_before_against_after(tmp_path, readings, browse):
    (tmp_path / "out.csv").write_text("From;To;Reason\n2027-03-26 12:05;2027-03-26 13:00;<b>storm</b>\n")
    path = saved(tmp_path / "r.jsonl", readings)
    before = path.read_bytes()
    report = (
        "report",
        path,
        *LONDON,
        "--exclude",
        tmp_path / "out.csv",
        "--facade-db",
        3,
        "--change",
        "2027-03-28",
        "--traffic",
        "road",
    )
    day = rows(*report)[0]
    assert (day["lden_db"], day["lden_at_facade_db"], day["day_coverage"]) == (63.4, 66.4, 0.917) and day[
        "lden_without_exclusions_db"
    ] > 70
    first, second = rows(*report, "--table", "before-after")
    assert (first["lden_db"], second["change_db"]) == (63.4, -5) and second[
        "long_term_highly_annoyed_road_percent"
    ] == 13.58
    assert rows("report", path, *LONDON, "--table", "worst-hours")[0]["hour"] == "2027-03-26 12:00+00:00"
    assert "long-term figure" in dinwatch(*report).stdout and path.read_bytes() == before

    (tmp_path / "r.html").write_text(html := dinwatch(*report, "--format", "html").stdout)
    page = browse((tmp_path / "r.html").as_uri())
    assert (
        page.get_by_text("<b>storm</b>").count() == 1 and page.evaluate("document.images[0].naturalWidth") > 0
    )
    assert "http" not in html.replace(page.locator("img").get_attribute("src"), "")
    screenshot(page, "report")


@pytest.mark.parametrize(
    ("lden_db", "expected"),
    [(45, (7.95, 3.38, 9.37)), (65, (20.87, 24.97, 45.54)), (44.9, (None,) * 3), (75.1, (None,) * 3)],
)
def test_the_share_highly_annoyed_only_inside_the_curves_range(lden_db, expected):
    assert tuple(highly_annoyed_percent(lden_db, source) for source in ("road", "rail", "air")) == expected


def test_a_moved_node_starts_a_new_history_and_undated_readings_do_not_count(tmp_path, readings):
    for reading in readings[:1440]:
        reading["site"] = "old"
    for reading in readings[-600:]:
        reading["flags"] = ["clock_unsynced"]
    path = saved(tmp_path / "r.jsonl", readings)
    assert [(day["site"], day["lden_db"] is None) for day in rows("report", path, *LONDON)] == [
        (None, False),
        (None, False),
        (None, True),
        ("old", False),
    ]
    assert rows("report", path, *LONDON, "--trust-clocks")[2]["lden_db"] == 61.4


def excluded(folder, *times):
    lines = [f"{start};{end};wind" for start, end in zip(times[::2], times[1::2], strict=True)]
    (folder / "out.csv").write_text("\n".join(["start;end;reason", *lines]))
    return read_exclusions(folder / "out.csv", ZoneInfo("Europe/Berlin"))


@pytest.mark.parametrize(
    "times",
    [
        ("01.02.2027 09:00", "1.2.2027 14:30", "03.02.2027", "13.02.2027"),
        ("01/02/2027 9:00", "01/02/2027 14:30:00", "03/02/2027", "13/02/2027"),
        ("2/1/2027 9:00 AM", "2/1/2027 2:30 PM", "2/3/2027", "2/13/2027"),
        ("2027/2/1 9:00", "2027-02-01T13:30Z", "2027/2/3", "2027/02/13"),
    ],
)
def test_times_as_spreadsheets_save_them_give_the_same_periods(times, tmp_path):
    clean = excluded(tmp_path, "2027-02-01 09:00", "2027-02-01 14:30", "2027-02-03", "2027-02-13")
    assert excluded(tmp_path, *times) == clean


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("02/02/2027", "03/02/2027"), "end is '03/02/2027'.* day and month would be a guess"),
        (("13/01/2027", "01/14/2027"), "end is '01/14/2027'.* unlike the others"),
        (("31.02.2027", "01.03.2027"), "start is '31.02.2027'.* no time"),
    ],
)
def test_times_that_could_mean_two_things_or_nothing_are_refused(times, message, tmp_path):
    with pytest.raises(UserError, match=message):
        excluded(tmp_path, *times)


def test_mistakes_are_named(tmp_path, readings):
    path = saved(tmp_path / "r.jsonl", readings[:1440])
    (tmp_path / "out.csv").write_text("start,end,reason\n01/02/2027,02/02/2027,wind\n")
    assert (
        "line 2: start is '01/02/2027'"
        in dinwatch("report", path, *LONDON, "--exclude", tmp_path / "out.csv", status=2).stderr
    )
    assert "holds no readings" in dinwatch("report", tmp_path / "out.csv", *LONDON, status=2).stderr
    with path.open("a") as file:
        file.write('{"node": "n1", "sta')
    done = dinwatch("report", path, *LONDON, "--format", "csv", status=2)
    assert "line 1441 is not a reading" in done.stderr and len(done.stdout.splitlines()) == 2
