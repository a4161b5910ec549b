import json
import runpy
import shutil

import numpy as np
import pytest

from dinwatch.core.model import Model
from dinwatch_convert.psychoacoustics.scorer import ExactScorer
from tests.rig.common import ROOT, dinwatch, rows
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import Node, replay
from tests.rig.sound import noise, write

EXAMPLE = ROOT / "examples" / "cabin"


def test_the_example_maps_two_conditions(tmp_path):
    runpy.run_path(EXAMPLE / "synthesise.py")["main"](tmp_path)
    seats = rows(
        "cabin-map",
        tmp_path / "seats.csv",
        "--full-scale-db",
        130,
        "--out",
        tmp_path / "map.png",
        "--jobs",
        1,
    )
    in_step, out_of_step = np.reshape([seat["annoyance"] for seat in seats], (2, 17, 5))
    assert out_of_step.mean() > in_step.mean() and out_of_step[4].mean() > out_of_step[16].mean() + 0.3
    assert (tmp_path / "map.png").stat().st_size > 30_000


def test_the_diffuse_field_follows_the_standard():
    sound = runpy.run_path(EXAMPLE / "synthesise.py")["heard_pa"](np.random.default_rng(1), 3, 0.4, 2)
    sound = np.float32(sound + noise(70, 4)[0])[None]
    exact = {field: ExactScorer(field).score(sound)["loudness_sone"] for field in ("free", "diffuse")}
    assert exact["diffuse"] > 1.03 * exact["free"]
    assert Model(None, "diffuse").score(sound)["loudness_sone"] == pytest.approx(exact["diffuse"], rel=0.015)


def test_a_cabin_node_says_that_its_field_is_diffuse(tmp_path):
    import yaml

    model = yaml.safe_load((EXAMPLE / "config.yaml").read_text())["model"]
    sound, broker = write(tmp_path / "a.wav", noise(75, 8)), Mosquitto(tmp_path).start()
    try:
        seen = broker.subscribe()
        Node(tmp_path, broker.url, audio=replay(sound), model=model).start().finish()
        (reading,) = seen.wait_for(1)
    finally:
        broker.close()
    (row,) = rows("analyze", sound, "--full-scale-db", 120, "--field", "diffuse")
    assert reading["sound_field"] == "diffuse" and reading["loudness_sone"] == row["loudness_sone"]


def readings(path, *values):
    lines = [
        {"node": node, "start": "2027-01-01T00:00:00Z", "duration_s": 8, "laeq_db": db, "valid": valid}
        for node, db, valid in values
    ]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def test_readings_are_averaged_by_energy_and_a_bad_seat_does_not_end_the_map(tmp_path):
    readings(tmp_path / "r.jsonl", ("a", 70, 1), ("a", 80, 1), ("a", 114, 0), ("b", 60, 1))
    shutil.copy(tmp_path / "r.jsonl", tmp_path / "s.jsonl")
    (tmp_path / "seats.csv").write_text(
        "Flight "
        "1\nRow;Seat;File;Node;Condition\n1;a;r.jsonl;a;$x^$\n02;A;r.jsonl;b;$X^$\n3;A;s.jsonl;;$x^$\n4;A;no.wav;;$x^$\n"
    )
    done = dinwatch(
        *(
            "cabin-map",
            tmp_path / "seats.csv",
            "--quantity",
            "laeq_db",
            "--out",
            tmp_path / "m.svg",
            "--format",
            "csv",
        ),
        status=2,
    )
    assert done.stdout.split()[1:] == ["$x^$,1,A,77.4", "$x^$,2,A,60.0", "$x^$,3,A,", "$x^$,4,A,"]
    assert "readings of 2 nodes" in done.stderr and "no.wav" in done.stderr and (tmp_path / "m.svg").exists()


def test_a_seat_that_comes_twice_is_refused(tmp_path):
    (tmp_path / "seats.csv").write_text("row,seat,file\n1,A,a.wav\n1.0,a,b.wav\n")
    assert (
        "line 3"
        in dinwatch("cabin-map", tmp_path / "seats.csv", "--out", tmp_path / "m.png", status=2).stderr
    )
