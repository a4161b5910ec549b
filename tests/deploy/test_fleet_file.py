import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dinwatch.core.config import parse_config
from dinwatch.core.errors import UserError
from dinwatch.updates.ledger import running_config
from dinwatch_deploy.fleet.fleet_file import load_fleet
from dinwatch_deploy.fleet.rendering import config_text
from tests.rig.common import ROOT, dinwatch

FLEET = """\
defaults:
  node: {timezone: Europe/London, site: {id: unset, height_m: 4}}
  calibration: {full_scale_db: 120, noise_floor_db: 30}
  mqtt: &broker {url: "mqtt://broker.example"}
groups:
  metered:
    mqtt: {<<: *broker, low_traffic: true}
    calibration: {full_scale_db: 110}
  loud: {calibration: {full_scale_db: 130}}
nodes:
  plain:
  007: {groups: [metered, loud], node: {site: {id: mill}}}
  own: {groups: metered, calibration: {full_scale_db: [100, 101], noise_floor_db: null}}
"""


def load(tmp_path, text):
    (tmp_path / "fleet.yaml").write_text(text)
    return {member.id: member for member in load_fleet(tmp_path / "fleet.yaml").members}


def test_later_wins_and_each_file_is_a_nodes_configuration(tmp_path):
    load(tmp_path, FLEET)
    dinwatch("fleet", "render", tmp_path / "fleet.yaml", "--out", tmp_path / "out")
    plain, bond, own = (
        running_config(tmp_path / "out" / node / "config.yaml") for node in ("plain", "007", "own")
    )
    assert [c.calibration.full_scale_db for c in (plain, bond, own)] == [120, 130, [100, 101]]
    assert (bond.node.id, bond.node.site.id, bond.node.site.height_m, bond.mqtt.low_traffic) == (
        "007",
        "mill",
        4,
        True,
    )
    assert (plain.mqtt.low_traffic, plain.calibration.noise_floor_db, own.calibration.noise_floor_db) == (
        False,
        30,
        None,
    )


def test_the_example_is_valid():
    assert len(load_fleet(ROOT / "fleet.yaml").members) == 3


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        (
            "low_traffic",
            "low_trafic",
            "node 007 and 1 more: FILE, line 7: mqtt.low_trafic: unknown key; did you mean low_traffic?",
        ),
        ("[100, 101]", "loud", "node own: FILE, line 13: calibration.full_scale_db: expected dB SPL"),
        (
            "loud], ",
            "lowd], ",
            "node 007: FILE, line 12: groups: there is no group 'lowd'; did you mean loud?",
        ),
        ("  own:", "  plain:", "line 13: nodes.plain: duplicate key, first on line 11"),
        ("  own:", "  Plain:", "differs from plain only in letter case"),
        ("  own:", "  ../own:", "node ../own: FILE, line 13: node.id: expected up to 64"),
        ("  plain:", "  plain: {node: {id: other}}", "a node's id is its key"),
        ("  plain:", "  plain: {ssh: -oProxyCommand=x}", "ssh: expected a host"),
        (
            "  plain:",
            "  plain: {mqtt: {password: hunter2}}",
            "mqtt.password: unknown key; did you mean password_file?",
        ),
        ("Europe/London", "Europe/Londres", "line 2: node: timezone 'Europe/Londres' is unknown"),
        ("defaults:", "default:", "did you mean defaults?"),
    ],
)
def test_errors_name_the_node_the_key_and_the_line(tmp_path, before, after, message):
    with pytest.raises(UserError, match=re.escape(message.replace("FILE", str(tmp_path / "fleet.yaml")))):
        load(tmp_path, FLEET.replace(before, after))


def test_nodes_from_a_spreadsheet(tmp_path):
    (tmp_path / "nodes.csv").write_text(
        "\ufeffNodes, 2027\n\nID;Groups;Lat;Lon;site;full_scale_db;Host;Notes\n"
        "a-1;metered, loud;51,5;-0,14;mill;119,5;pi@10.8.0.2;by the bus stop\n;;;;;;;\nown;loud;1;2;;;;\n"
    )
    members = load(tmp_path, FLEET + "node_list: nodes.csv\n")
    listed, config = members["a-1"], members["a-1"].config
    assert (listed.groups, listed.ssh, config.calibration.full_scale_db) == (
        ["metered", "loud"],
        "pi@10.8.0.2",
        119.5,
    )
    assert (config.node.location.longitude, config.node.site.id, config.node.site.height_m) == (
        -0.14,
        "mill",
        4,
    )
    assert (members["own"].groups, members["own"].config.node.location.latitude) == (["metered"], 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id,lat,lon\na,91,0", "nodes.csv, line 2: node.location.latitude: expected degrees"),
        ("id,lattitude\na,1", "did you mean latitude?"),
        ("id,file\na,x", "ambiguous; write audio.file or model.file"),
        ("id\na\na", "line 3: the node a is listed twice"),
    ],
)
def test_errors_in_a_spreadsheet(tmp_path, table, message):
    (tmp_path / "nodes.csv").write_text(table)
    with pytest.raises(UserError, match=re.escape(message)):
        load(tmp_path, FLEET + "node_list: nodes.csv\n")


@given(
    st.text(st.characters(exclude_categories=["Cs", "Z", "Cc"]), min_size=1)
    | st.sampled_from(["null", "~", "no", "1e3"])
)
def test_any_text_survives_rendering(device):
    from dinwatch.core.config import Audio, Config, Mqtt, Node

    config = Config(Node("1"), Mqtt("mqtt://a", protocol="3.1.1"), Audio(device=device))
    assert parse_config(config_text(config).encode(), "", Path()) == config
