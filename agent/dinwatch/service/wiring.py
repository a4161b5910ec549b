"""Where the daemon's parts are made and joined."""

import threading
from contextlib import ExitStack, closing

from dinwatch.capture.opening import open_source
from dinwatch.capture.replay import Replay
from dinwatch.core.model import Model
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import open_store
from dinwatch.service.clock import Clock, StatedClock, SystemClock
from dinwatch.service.control import ControlServer
from dinwatch.service.daemon import Daemon
from dinwatch.service.deadline import DeadlineScorer
from dinwatch.service.parts import Parts
from dinwatch.service.preflight import vet
from dinwatch.service.recorder import Recorder
from dinwatch.service.updater import Updater
from dinwatch.updates.ledger import Ledger


def assemble(ledger: Ledger, stopping: threading.Event, stack: ExitStack) -> Daemon:
    """`stack` closes the parts."""
    config = ledger.config()
    model = Model(config.model.file, config.model.sound_field)
    hurried = DeadlineScorer(model) if config.audio.realtime else None  # only live sound has a deadline
    source = stack.enter_context(closing(open_source(config.audio)))
    clock: Clock = SystemClock(config.clock.always_trusted)
    if config.audio.start and isinstance(source, Replay):
        clock = StatedClock(config.audio.start.timestamp(), source.began_monotonic_s)
    store = stack.enter_context(closing(open_store(config)))
    recorder = Recorder(config, hurried or model, store, clock)
    dispatch = Dispatch(store, config.mqtt.low_traffic)
    courier = Courier(config, dispatch)
    updater = Updater(ledger, vet, recorder, store, dispatch, courier)
    parts = Parts(config, source, model, clock, recorder, store, dispatch, courier, updater)
    server = stack.enter_context(closing(ControlServer(config.storage.directory)))
    return Daemon(parts, server, lambda: hurried.busy_s if hurried else 0, stopping)
