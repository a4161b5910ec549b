import json
import subprocess
import sys
import tomllib
from datetime import date, datetime
from zoneinfo import ZoneInfo

import jinja2
import jsonschema
import numpy as np
import pytest
import referencing
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core import formats
from dinwatch.core.config import Summaries
from dinwatch.core.indicators.alerts import Alerter
from dinwatch.core.indicators.days import Calendar
from dinwatch.core.indicators.sample import decode_sample
from dinwatch.core.indicators.summaries import Summariser
from dinwatch.core.indicators.tally import EventCounter, Tally
from tests.rig import sound
from tests.rig.common import ROOT, shared, wait_until
from tests.rig.node import make_config, replay
from tests.rig.readings import moment, sample, stretch


def tally_of(samples, threshold_db=65):
    tally, events = Tally(), EventCounter(threshold_db)
    for each in samples:
        tally.add(each, events.count(each))
    return tally


def seconds(levels_db, per=6):
    parts = np.reshape(levels_db, (-1, per)).astype(float)
    return [
        sample(n, per * n, 10 * np.log10(np.mean(10 ** (p / 10))), duration_s=per, laeq_1s_db=p.tolist())
        for n, p in enumerate(parts)
    ]


def test_the_published_values_of_the_intermittency_ratio():
    values = tally_of(seconds([50] * 27 + [70] * 6 + [50] * 27)).indicators(65)
    assert (values["laeq_db"], values["intermittency_percent"]) == (60.37, 91.74)
    assert (values["events"], values["time_above_s"], values["la10_db"], values["la90_db"]) == (1, 6, 70, 50)
    assert tally_of(seconds([50] * 60)).indicators(65)["intermittency_percent"] == 0


def test_an_event_ends_3_db_below_the_threshold():
    assert tally_of(seconds([66, 64, 66, 63, 66, 61, 66, 50, 50, 50, 50, 50])).events == 2


@given(st.lists(st.integers(300, 1000), min_size=12, max_size=12), st.integers(0, 12))
def test_tallies_add_up_so_percentiles_are_never_averaged(tenths_db, cut):
    samples = seconds(np.divide(tenths_db, 10), per=1)
    whole, parts = tally_of(samples, 0), Tally.total([tally_of(samples[:cut], 0), tally_of(samples[cut:], 0)])
    assert parts.indicators(65) | {"events": 1} == pytest.approx(whole.indicators(65), abs=0.011)
    assert whole.indicators(65)["la50_db"] == sorted(tenths_db)[6] / 10


def test_invalid_windows_are_left_out_and_models_are_not_pooled():
    tally = tally_of(
        [
            sample(1, 0, 60, annoyance=9),
            sample(2, 8, 94, valid=0),
            sample(3, 16, 60, annoyance=2, model="new"),
        ]
    )
    values = tally.indicators(65)
    assert (
        values["laeq_db"],
        values["lafmax_db"],
        values["annoyance_mean"],
        tally.model,
        tally.covered_s,
    ) == (60, 63, 2, "new", 16)
    assert sum(tally.driver_shares().values()) == pytest.approx(1) and tally.driver_shares()["loudness"] > 0.7


def summaries(tmp_path, readings, kind, **sections):
    summariser = Summariser(make_config(tmp_path, node={"timezone": "Europe/London"}, **sections))
    return [
        s
        for reading in readings
        for s in summariser.add(decode_sample(json.dumps(reading)))
        if s["period"] == kind
    ]


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("2027-01-05T07:00Z", "2027-01-06T07:00Z", 24),
        ("2027-03-27T07:00Z", "2027-03-28T06:00Z", 23),
        ("2027-10-30T06:00Z", "2027-10-31T07:00Z", 25),
    ],
)
def test_a_constant_level_gives_6_395_db_more_on_any_day(tmp_path, start, end, hours):
    (day,) = summaries(tmp_path, stretch(start, end, step_s=60), "day")
    assert (day["lden_db"], day["coverage"], day["date"]) == (66.40, 1, date.fromisoformat(start[:10]))
    assert (day["end"] - day["start"]).total_seconds() == 3600 * hours


def test_periods_are_local_and_configurable_and_the_date_owns_the_night_after_it(tmp_path):
    def level(start_s):
        hour = datetime.fromtimestamp(start_s, ZoneInfo("Europe/London")).hour
        return 70 if 6 <= hour < 20 else 60 if 20 <= hour < 22 else 50

    readings = stretch("2027-07-01T05:00Z", "2027-07-02T05:00Z", level, step_s=60)
    (day,) = summaries(
        tmp_path,
        readings,
        "day",
        summaries={"day_starts": 6, "evening_starts": "20:00", "night_starts": "22:00"},
    )
    assert (day["date"], day["lday_db"], day["levening_db"], day["lnight_db"]) == (
        date(2027, 7, 1),
        70,
        60,
        50,
    )
    assert day["lden_db"] == round(10 * np.log10((14e7 + 2 * 10**6.5 + 8e6) / 24), 2)


def test_too_little_coverage_gives_null(tmp_path):
    readings = stretch("2027-01-05T07:00Z", "2027-01-06T07:00Z", step_s=60)
    for reading in readings[12 * 60 + 5 : 13 * 60 + 10]:
        reading["valid"] = 0
    (day,) = summaries(tmp_path, readings, "day")
    assert (day["lden_db"], day["levening_db"], day["lday_db"], day["evening_coverage"]) == (
        None,
        None,
        60,
        0.729,
    )
    quarter = summaries(tmp_path, readings, "interval")[48]
    assert (quarter["coverage"], quarter["valid"], quarter["laeq_db"], quarter["events"]) == (
        0.333,
        0,
        None,
        None,
    )


@given(
    st.sampled_from(["Europe/London", "Australia/Lord_Howe", "America/Santiago", "Asia/Kathmandu"]),
    st.integers(0, 365 * 96),
)
def test_every_moment_lies_in_the_period_that_owns_it(zone, quarter):
    calendar, at_s = (
        Calendar(ZoneInfo(zone), Summaries(night_starts="00:00")),
        moment("2027-01-01T00:00Z") + 900 * quarter,
    )
    day, period = calendar.place(at_s)
    assert calendar.edges_s(day)[period] <= at_s < calendar.edges_s(day)[period + 1]


def test_an_alert_has_hysteresis_and_a_hold(tmp_path):
    alerter = Alerter(make_config(tmp_path, alerts={"laeq_db": {"above": 70, "hold_s": 16}}).alerts)
    levels = [71, 60, 71, 72, 69, 71, 68, 68, 66, 66, 94, 94]
    found = {
        n: a["active"]
        for n, db in enumerate(levels)
        for a in alerter.add(sample(n, 8 * n, db, valid=int(db < 94)))
    }
    assert found == {3: 1, 9: 0}


def schema(name):
    return json.loads((ROOT / "docs" / f"{name}.schema.json").read_text())


def test_summaries_and_alerts_go_on_across_a_restart(broker, node, tmp_path):
    seen, half = broker.subscribe(), sound.write(tmp_path / "a.wav", sound.noise(80, 32))
    settings = {
        "summaries": {"interval_minutes": 1},
        "alerts": {"laeq_db": {"above": 70}},
        "node": {"timezone": "UTC"},
    }
    for start in ("2027-01-06T06:59:00Z", "2027-01-06T06:59:32Z"):
        node(audio=replay(half, start=start), **settings).start().finish()
    minute, day = seen.wait_for(2, "summary")
    assert (minute["start"], minute["coverage"], minute["seq"], minute["events"]) == (
        "2027-01-06T06:59:00Z",
        1,
        8,
        1,
    )
    assert minute["laeq_db"] == pytest.approx(seen.json()[0]["laeq_db"], abs=0.05)
    assert (day["date"], day["lden_db"], day["night_coverage"]) == ("2027-01-05", None, 0.002)
    (alert,) = seen.json("alert")
    for message, name in ((minute, "summary"), (day, "summary"), (alert, "alert")):
        jsonschema.validate(message, schema(name))


FORMATS = {
    "node": {"id": "mill.1", "location": {"latitude": 51.5, "longitude": -0.1}},
    "formats": {
        "home_assistant": True,
        "fiware": True,
        "fiware_api_key": "k",
        "sensorthings": {"laeq_db": 7},
    },
}


def test_dashboard_formats_outlast_an_outage_but_backlog_is_never_the_present_state(
    mosquitto, node, three_windows
):
    daemon = node(audio=replay(three_windows, start="2027-01-05T12:00:00Z"), **FORMATS).start()
    wait_until(
        lambda: (
            (daemon.state / "outbox.sqlite").exists()
            and "no connection" in daemon.log
            and len(daemon.command("export").stdout.splitlines()) == 3
        )
    )
    daemon.close()
    seen = mosquitto.start().subscribe()
    node(audio={"file": three_windows}, **FORMATS).start()
    entities, observations = seen.wait_for(4, "attrs"), seen.wait_for(4, "Observations")
    seen.wait_for(1, "state")
    assert len(seen.payloads("state")) == 1
    assert {"/json/k/mill.1/attrs", "v1.1/Datastreams(7)/Observations"} < {
        message.topic for message in seen.messages
    }
    assert observations[0] == {
        "phenomenonTime": "2027-01-05T12:00:00Z/2027-01-05T12:00:08Z",
        "resultTime": "2027-01-05T12:00:08Z",
        "result": seen.json()[0]["laeq_db"],
    }
    common, observed = (
        json.loads(shared(f"schemas/{name}.json").read_text())
        for name in ("common-schema", "NoiseLevelObserved.schema")
    )
    registry = referencing.Registry().with_resource(
        common["$id"], referencing.jsonschema.DRAFT202012.create_resource(common)
    )
    jsonschema.Draft202012Validator(observed, registry=registry).validate(entities[0])
    assert (
        entities[0]["location"]["coordinates"] == [-0.1, 51.5]
        and entities[0]["LAeq"] == observations[0]["result"]
    )
    (discovery,) = [
        message
        for message in seen.messages
        if message.topic.startswith("homeassistant/device/dinwatch_mill_1_")
    ]
    assert json.loads(discovery.payload)["state_topic"] == "dinwatch/mill.1/state"


def test_failure_18_every_template_renders_for_good_and_faulted_readings_from_one_topic(tmp_path):
    config = make_config(tmp_path, **FORMATS)
    components = json.loads(formats.home_assistant_discovery(config))["components"]
    faulted = (
        sample(1, 0, 94, valid=0),
        sample(1, 0, annoyance=None, psychoacoustic_annoyance=None, loudness_sone=None),
    )
    for each in (sample(1, 0), *faulted):
        state = json.loads(formats.home_assistant_state(each))
        for name, component in components.items():
            text = jinja2.Template(component["value_template"], undefined=jinja2.StrictUndefined).render(
                value_json=state
            )
            assert text == str(getattr(each, name) if each.valid else None) and "state_topic" not in component
    assert (
        formats.observations(config, faulted[0])
        == formats.observations(config, sample(1, 0, flags=["clock_unsynced"]))
        == []
    )


def test_the_subscriber_example_and_what_the_telegraf_recipe_rests_on(broker, node, three_windows):
    seen = broker.subscribe()
    with subprocess.Popen(
        [sys.executable, ROOT / "examples/subscribe.py", "127.0.0.1", str(broker.port)],
        stdout=subprocess.PIPE,
        text=True,
    ) as example:
        node(audio=replay(three_windows, loop=True)).start()
        words = example.stdout.readline().split()
        example.kill()
    reading = wait_until(lambda: next((r for r in seen.json() if r["start"] == words[1]), None))
    assert words == [str(reading[name]) for name in ("node", "start", "annoyance", "laeq_db")]
    (recipe,) = tomllib.loads((ROOT / "examples/telegraf.conf").read_text())["inputs"]["mqtt_consumer"]
    # Its parser drops truth values, and text that it was not told about.
    assert datetime.fromisoformat(reading[recipe["json_time_key"]]).tzinfo and type(reading["valid"]) is int
    assert {name for name, value in reading.items() if isinstance(value, str)} - {*recipe["tag_keys"]} == {
        "start",
        "store_id",
    }


def test_the_chart_example_draws_the_readings(broker, node, three_windows, tmp_path):
    command = [sys.executable, ROOT / "examples/chart.py", "127.0.0.1", str(broker.port)]
    with subprocess.Popen(command, cwd=tmp_path) as example:
        try:
            node(audio=replay(three_windows, loop=True)).start()
            wait_until(
                lambda: (chart := tmp_path / "chart.png").exists() and chart.stat().st_size > 10_000, 60
            )
        finally:
            example.kill()
