import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.config import Config
from dinwatch.core.errors import UserError
from dinwatch.core.yaml_file import all_keys
from dinwatch.updates.ledger import running_config
from tests.rig.common import ROOT

BASE = "node:\n  id: n1\nmqtt:\n  url: mqtt://broker.example\n"


def load(tmp_path, text):
    (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return running_config(tmp_path / "c.yaml")


def test_the_example_loads_and_the_manual_names_every_key():
    assert running_config(ROOT / "config.yaml").node.id == "main-street-01"
    manual = (ROOT / "docs" / "configuration.md").read_text()
    keys = all_keys(Config)
    assert [
        k for k in keys if f"`{k}`" not in manual and not any(other.startswith(f"{k}.") for other in keys)
    ] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "  prefx: a", "line 5: mqtt.prefx: unknown key; did you mean prefix?"),
        (BASE + "Audio: {}", "did you mean audio?"),
        (BASE + "device: USB", "it belongs at audio.device"),
        (BASE + "  url: mqtt://b", "line 5: mqtt.url: duplicate key, first on line 4"),
        (
            BASE + "calibration: {full_scale_db: loud}",
            "calibration.full_scale_db: expected dB SPL from 40 to 200",
        ),
        (BASE + "calibration: {full_scale_db: .nan}", "calibration.full_scale_db: expected"),
        (BASE + "calibration: {full_scale_db: [120, 120, 120]}", "one for each channel"),
        (
            BASE + "audio: {file: a.wav, realtime: maybe}",
            "audio.realtime: expected true or false, found 'maybe'",
        ),
        (BASE + "audio: {file: a.wav, device: USB}", "either device or file"),
        (BASE + "audio: USB", "audio: expected `key: value` lines"),
        (BASE + "\tprefix: a", "indent with spaces"),
        (BASE + "  prefix: a/#", "mqtt.prefix: expected a topic"),
        (BASE + "  username: u\n  password_file: p", "would cross the network in clear"),
        (BASE + "  ca_file: ca.crt", "mqtts://"),
        (BASE.replace("n1", "a/+"), "node.id: expected up to 64 letters"),
        (BASE.replace("n1", "n1\n  timezone: Mars/Olympus"), "timezone 'Mars/Olympus' is unknown"),
        (BASE.replace("mqtt://", ""), "url must look like"),
        ("node: {id: a}", "mqtt: this key is required"),
        ("", "is empty"),
        ("a: " + "[" * 5000, "nested too deeply"),
        ("#" * 300_000, "limited to 200 kB"),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    "text", [BASE.replace("//", "//me:hunter2@"), BASE + "  password: hunter2", BASE + '  password: "hunter2']
)
def test_a_misplaced_password_is_not_repeated(tmp_path, text):
    with pytest.raises(UserError) as caught:
        load(tmp_path, text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("name", ["007", "no", "1.10", "2027-01-01", "straße"])
def test_names_stay_as_typed(tmp_path, name):
    assert load(tmp_path, BASE.replace("n1", name)).node.id == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_and_relative_paths(tmp_path, encoding):
    config = load(
        tmp_path, (BASE + "audio: {file: a.wav, realtime: No}\n").replace("\n", "\r\n").encode(encoding)
    )
    assert (config.audio.file, config.audio.realtime) == (tmp_path / "a.wav", False)


@given(st.sampled_from(all_keys(Config)), st.text("[]{}:,&*!~|>'\"ab1. -\n", max_size=12))
def test_no_value_gives_anything_but_a_configuration_or_a_message(tmp_path_factory, key, value):
    sections = {"node": "{id: a}", "mqtt": "{url: 'mqtt://a'}"}
    first, *rest = key.split(".")
    sections[first] = "".join(f"{{{name}: " for name in rest) + value + "}" * len(rest)
    try:
        assert isinstance(
            load(tmp_path_factory.mktemp("c"), "\n".join(f"{k}: {v}" for k, v in sections.items())), Config
        )
    except UserError as error:
        assert "c.yaml" in str(error)
