import subprocess

from playwright.sync_api import expect

from dinwatch_deploy.demo.broker import embedded_broker
from tests.rig.browser import screenshot
from tests.rig.common import DINWATCH, dinwatch, wait_until
from tests.rig.mosquitto import Subscriber


def readings(output):
    return [line.split() for line in output.splitlines() if line[:4].strip().isdigit()]


def test_synthetic_streets_reach_the_page_through_the_real_pipeline(browse):
    with subprocess.Popen([*DINWATCH, "demo"], stdout=subprocess.PIPE, text=True) as demo:
        try:
            page = browse(next(line.split()[4] for line in demo.stdout if line.startswith("The page")))
            expect(page.locator("#map .node.live")).to_have_count(4, timeout=90_000)
            expect(page.locator("#notice")).to_contain_text("synthetic")
            screenshot(page, "demo")
        finally:
            demo.terminate()
        printed = readings(demo.stdout.read())
    means = {
        name: sum(float(row[2]) for row in printed if name in row[-1] and int(row[0]) <= 6) / 6
        for name in ("ring", "park")
    }
    assert demo.returncode == 0 and means["ring"] > means["park"] + 2 > 2


def test_a_subscriber_to_the_demos_broker_gets_only_what_it_asked_for(keep):
    with embedded_broker() as port:
        first = keep(Subscriber(port))
        first.client.publish("dinwatch/a/status", "online", retain=True)
        wait_until(lambda: first.messages)
        readings, statuses = (keep(Subscriber(port, f"dinwatch/+/{name}")) for name in ("reading", "status"))
        first.client.publish("dinwatch/a/reading", "{}")
        wait_until(lambda: readings.payloads("reading") and statuses.messages)
        assert [message.topic for message in readings.messages] == ["dinwatch/a/reading"]


def test_a_users_recording_is_called_uncalibrated_until_it_is_not(three_windows):
    assumed, stated = (
        dinwatch("demo", three_windows, "--once", *more).stdout for more in ([], ["--full-scale-db", 120])
    )
    assert "UNCALIBRATED" in assumed and "UNCALIBRATED" not in stated
    assert [round(float(reading[7])) for reading in readings(stated)] == [67] * 3


def test_a_missing_file_is_named():
    assert "absent.wav" in dinwatch("demo", "absent.wav", status=2).stderr
