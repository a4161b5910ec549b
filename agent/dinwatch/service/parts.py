"""The parts of a running node."""

from dataclasses import dataclass

from dinwatch.capture.source import Source
from dinwatch.core.config import Config
from dinwatch.core.model import Model
from dinwatch.delivery.courier import Courier
from dinwatch.delivery.parcels import Dispatch
from dinwatch.delivery.store import Store
from dinwatch.service.clock import Clock
from dinwatch.service.recorder import Recorder
from dinwatch.service.updater import Updater


@dataclass(frozen=True)
class Parts:
    config: Config
    source: Source
    model: Model
    clock: Clock
    recorder: Recorder
    store: Store
    dispatch: Dispatch
    courier: Courier
    updater: Updater
