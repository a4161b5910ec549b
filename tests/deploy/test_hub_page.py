import time

import pytest
from playwright.sync_api import expect

from tests.rig.browser import screenshot
from tests.rig.hub import Hub, simulated_city, store
from tests.rig.readings import health, reading

expect.set_options(timeout=30_000)


@pytest.fixture
def city(tmp_path, broker, keep):
    engine, messages = simulated_city(tmp_path / "hub.sqlite", 90, time.time(), with_history=2)
    hub = keep(
        Hub(
            broker.url, tmp_path / "hub.sqlite", "--notice", "Simulated nodes and readings, to show the page."
        )
    )
    now_s, place = time.time(), {"latitude": 0.003, "longitude": -0.011, "calibration": "measured"}
    messages += [
        (topic, payload | {"seq": 1001, "start": reading(1, now_s)["start"]})
        for topic, payload in messages
        if payload.get("seq") == 1000
    ]
    messages += [
        ("silent/health", health(**place)),
        ("silent/reading", reading(1, now_s - 7200)),
        ("deaf/health", health(**place | {"longitude": 0.011, "faults": ["silence"]})),
        ("deaf/reading", reading(1, now_s, valid=0, laeq_db=None, annoyance=None)),
        ("moved/health", health(**place | {"latitude": -0.003})),
        ("moved/reading", reading(1, now_s - 3000, 90, site="old")),
        ("moved/reading", reading(2, now_s - 1000, 71, site="<img src=x onerror=alert(1)>")),
        ("moved/reading", reading(5, now_s, 41, site="<img src=x onerror=alert(1)>", model="adapted-1")),
    ]
    store(engine, messages, now_s)
    store(engine, [("moved/health", health(**place | {"latitude": -0.003, "full_scale_db": [118]}))], now_s)
    engine.dispose()
    return hub


def test_the_map_the_list_and_a_nodes_charts(city, browse):
    page = browse(city.url, viewport={"width": 1280, "height": 900})
    expect(page.locator("#totals")).to_have_text("91 of 93 nodes are measuring; 3 need attention")
    expect(page.locator("#node-name")).to_have_text("node-0000")
    for selector, count in [
        ("#map .live", 91),
        ("#map .stale", 1),
        ("#map .invalid", 1),
        ("#map .live rect", 1),
        ("#week .filled", 168),
        ("#timeline .invalid", 14),
    ]:
        expect(page.locator(selector)).to_have_count(count)
    assert page.locator("#days .day").count() in (29, 30)
    expect(page.locator("#basis")).to_contain_text("one public jury")
    screenshot(page, "hub")

    page.get_by_role("button", name="dB(A)").click()
    page.get_by_role("button", name="dB(A)").click()
    levels = page.locator("#list td:nth-child(3)").all_inner_texts()
    assert levels[-2:] == ["\N{EN DASH}"] * 2 and levels[:-2] == sorted(levels[:-2], key=float)
    page.get_by_role("button", name="Sound level").click()
    expect(page.locator("#map .live rect")).to_have_count(0)

    page.locator("#filter").fill("missing")
    page.get_by_role("link", name="moved", exact=True).click()
    expect(page.locator("#node-name")).to_have_text("<img src=x onerror=alert(1)> (moved)")
    for text in (
        "the site changed",
        "the model changed to adapted-1",
        "the calibration changed to 118",
        "Readings 3 to 4 are missing",
    ):
        expect(page.locator("#events")).to_contain_text(text)
    assert {cell["annoyance"] for cell in city.json("nodes/moved/past")["week"]} - {None} == {1}
    screenshot(page, "hub-level")
    city.close()
    expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_it_fits_a_phone(city, browse):
    page = browse(city.url, viewport={"width": 375, "height": 700})
    expect(page.locator("#week .filled")).to_have_count(168)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    screenshot(page, "hub-phone")
