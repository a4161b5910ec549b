import os
from contextlib import ExitStack, closing

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import hypothesis
import pytest

from dinwatch.core.model import Model
from tests.rig import sound
from tests.rig.mosquitto import Mosquitto
from tests.rig.node import Node
from tests.rig.pulse import VirtualMicrophone

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=30
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def keep():
    """Closes what it is given when the test ends."""
    with ExitStack() as stack:
        yield lambda thing: stack.enter_context(closing(thing))


@pytest.fixture
def mosquitto(tmp_path, keep):
    """Not yet started."""
    return keep(Mosquitto(tmp_path))


@pytest.fixture
def broker(mosquitto):
    return mosquitto.start()


@pytest.fixture
def microphone(keep):
    """Not yet plugged in."""
    return keep(VirtualMicrophone())


@pytest.fixture
def node(tmp_path, keep, mosquitto):
    return lambda **settings: keep(Node(tmp_path, mosquitto.url, **settings))


@pytest.fixture
def three_windows(tmp_path):
    return sound.write(tmp_path / "noise.wav", sound.noise(70, 24))


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture
def browse():
    from tests.rig.browser import chromium

    with chromium() as new_page:
        yield new_page
