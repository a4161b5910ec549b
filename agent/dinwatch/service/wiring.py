"""Where the daemon's parts are made and joined."""

import threading
from contextlib import ExitStack, closing

from dinwatch.capture.microphone import Microphone
from dinwatch.capture.replay import Replay
from dinwatch.capture.source import Source
from dinwatch.core.config import Audio, Config
from dinwatch.core.model import Model
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import Store
from dinwatch.service.clock import Clock, StatedClock, SystemClock
from dinwatch.service.control import ControlServer
from dinwatch.service.daemon import Daemon
from dinwatch.service.deadline import DeadlineScorer
from dinwatch.service.directory import owning
from dinwatch.service.parts import Parts
from dinwatch.service.recorder import Recorder


def open_source(audio: Audio, *, hurry: bool = False) -> Source:
    """In a `hurry`, a file is read once and at full speed."""
    if audio.file is None:
        return Microphone(audio)
    return Replay(
        audio.file, audio.channels, realtime=audio.realtime and not hurry, loop=audio.loop and not hurry
    )


def open_store(config: Config) -> Store:
    return Store(config.storage.directory, config.storage.max_megabytes * 10**6)


def run_daemon(config: Config, stopping: threading.Event) -> int:
    with ExitStack() as stack:
        stack.enter_context(owning(config.storage.directory))
        model = Model(config.model.file)
        # Only live sound has a deadline.
        hurried = DeadlineScorer(model) if config.audio.realtime else None
        source = stack.enter_context(closing(open_source(config.audio)))
        clock: Clock = SystemClock(config.clock.always_trusted)
        if config.audio.start and isinstance(source, Replay):
            clock = StatedClock(config.audio.start.timestamp(), source.began_monotonic_s)
        store = stack.enter_context(closing(open_store(config)))
        recorder = Recorder(config, hurried or model, store, clock)
        dispatch = Dispatch(store, config.mqtt.low_traffic)
        parts = Parts(config, source, model, clock, recorder, store, dispatch, Courier(config, dispatch))
        server = stack.enter_context(closing(ControlServer(config.storage.directory)))
        return Daemon(parts, server, lambda: hurried.busy_s if hurried else 0, stopping).run()
