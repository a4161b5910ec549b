"""What a node says about itself."""

from datetime import datetime
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

Count = Annotated[int, Meta(ge=0, le=2**53)]
Moment = Annotated[datetime, Meta(tz=True)]
MicrophoneState = Literal["starting", "running", "missing", "hung", "file"]
UpdateState = Literal["none", "fetching", "trial", "applied", "rejected", "rolled_back"]
Fault = Literal[
    "broker_refusing",
    "broker_unreachable",
    "channel_drift",
    "clock_unsynced",
    "dead_channel",
    "disk_unwritable",
    "microphone_degraded",
    "microphone_hung",
    "microphone_missing",
    "model_fault",
    "model_skipped",
    "silence",
    "update_failed",
]
# Open, so that a hub still reads the health of a newer node.
_AnyFault = Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,40}$", examples=list(get_args(Fault)))]


class Health(msgspec.Struct, kw_only=True):
    """A node's state. Counts run from the daemon's start unless they say otherwise."""

    schema: Literal[1]
    node: str
    time: Moment
    faults: Annotated[list[_AnyFault], Meta(description="What is wrong now; empty on a healthy node")]
    fault_count: Annotated[Count, Meta(description="The length of faults, for tools that keep only numbers")]
    uptime_s: Annotated[float, Meta(ge=0, le=1e10)]
    version: str
    python: str
    runtime: str
    model: str
    site: str | None
    height_m: float | None
    mounting: str | None
    latitude: float | None
    longitude: float | None
    timezone: str | None
    microphone: MicrophoneState
    microphone_detail: Annotated[str | None, Meta(description="The device in use, or why there is none")]
    microphone_restarts: Count
    microphone_grade: Annotated[
        float | None,
        Meta(description="5 clean to 1 ruined: the worse channel's median over 16 minutes, if graded"),
    ] = None
    dead_channel: Annotated[Count | None, Meta(description="The input that the last window left out")]
    channel_drift_db: Annotated[
        float | None, Meta(description="Change of the first channel against the second since calibration")
    ]
    calibration: Annotated[
        Literal["measured", "typed"], Meta(description="typed unless every channel is measured")
    ]
    calibration_time: Annotated[Moment | None, Meta(description="Of the oldest measurement in use")]
    calibration_age_days: float | None
    full_scale_db: list[float]
    clock_trusted: Literal[0, 1]
    readings: Count
    last_reading: Moment | None
    gaps: Annotated[Count, Meta(description="Readings flagged gap")]
    model_skips: Count
    model_faults: Count
    broker_problem: Annotated[
        str | None, Meta(description="Why the last connection failed, while there is none")
    ]
    last_refusal: Annotated[
        str | None, Meta(description="The broker's reason, while refused messages remain")
    ]
    batch_interval_s: Annotated[
        int, Meta(description="How long a reading may wait for its batch; 0 for none")
    ]
    delivered: Annotated[Count, Meta(description="Stored messages that the broker has accepted")]
    backlog: Annotated[Count, Meta(description="Messages that wait to be sent")]
    refused: Annotated[Count, Meta(description="Messages that the broker refused; kept and tried again")]
    dropped: Annotated[
        int, Meta(description="Undelivered messages lost at the cap or damaged, in the outbox's life")
    ]
    outboxes_set_aside: Annotated[Count, Meta(description="Corrupt outboxes in the storage directory")]
    certificate_expires: Annotated[
        datetime | None, Meta(description="The client certificate, if there is one")
    ]
    revision: Annotated[
        int, Meta(description="Of the update that is running; 0 for the installed configuration")
    ]
    update_revision: Annotated[Count, Meta(description="The highest that was tried or rejected")]
    update_state: UpdateState
    update_problem: str | None
    command_revision: Annotated[Count, Meta(description="The highest that was carried out")]
    disk_problem: str | None
    outbox_megabytes: float
    disk_free_megabytes: float | None
    cpu_percent: Annotated[
        float | None, Meta(description="Of one core since the last report, capture included")
    ]
    memory_megabytes: Annotated[float | None, Meta(description="Proportional set size, capture included")]
    temperature_c: float | None
