"""The built wheel, installed with nothing but what it asks for."""

import json
import subprocess
import sys

import numpy as np
import pytest

from dinwatch.core.synthesis import scenes
from tests.rig import sound
from tests.rig.common import ROOT, lacking, rows


def uv(*arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", "uv", "--quiet", *arguments], check=True, text=True, **options
    )


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def test_failure_19_the_base_install_works_and_both_runtimes_agree(wheel, tmp_path):
    if sys.version_info[:2] != (3, 11):
        lacking("tflite-runtime exists only for Python 3.11")
    python = tmp_path / "venv" / "bin" / "python"
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", python, wheel)
    streets = [scenes.street(np.random.default_rng(7), 8 * sound.RATE, [kind]) for kind in scenes.TRAFFIC]
    analyze = [
        "analyze",
        sound.write(tmp_path / "a.wav", np.concatenate(streets, axis=1)),
        "--full-scale-db",
        "120",
    ]

    def run(*arguments):
        return subprocess.run([python.with_name("dinwatch"), *arguments], capture_output=True, text=True)

    def results():
        return [json.loads(line) for line in run(*analyze, "--format", "jsonl").stdout.splitlines()]

    installed = uv("pip", "freeze", "--python", python, capture_output=True).stdout
    assert not any(name in installed for name in ("tensorflow", "scipy", "pandas", "numba"))
    with_litert = results()
    assert len(with_litert) == len(rows(*analyze)) == 5
    assert "pip install '.[convert]'" in run("psychoacoustics", *analyze[1:]).stderr
    assert "pip install '.[deploy]'" in run("demo").stderr

    uv("pip", "uninstall", "--python", python, "ai-edge-litert")
    assert "no TFLite runtime is installed" in run(*analyze).stderr
    uv("pip", "install", "--python", python, "tflite-runtime", "numpy==1.26.*")
    for old, new in zip(results(), with_litert, strict=True):
        for name in (name for name, value in new.items() if isinstance(value, float)):
            assert old[name] == pytest.approx(new[name], rel=0.003, abs=0.011), name
