"""A node's configuration; see docs/configuration.md."""

from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from dinwatch.core import yaml_file
from dinwatch.core.arguments import FULL_SCALE_LIMITS_DB

LARGEST_CONFIG_BYTES = 200_000

Switch = Annotated[bool, Meta(description="true or false")]
Name = Annotated[
    str,
    Meta(pattern=r"\A\w[\w.-]{0,63}\Z", description="up to 64 letters, digits, dots, dashes or underscores"),
]
Prefix = Annotated[
    str, Meta(pattern=r"\A[\w.-]+(/[\w.-]+)*\Z", max_length=200, description="a topic such as city/noise")
]
_QuarterHour = Annotated[
    str,
    Meta(
        pattern=r"\A([01]?\d|2[0-3])(:(00|15|30|45))?\Z",
        description="a time on a quarter hour, such as 07:00",
    ),
]
_FullScale = Annotated[float, Meta(ge=FULL_SCALE_LIMITS_DB[0], le=FULL_SCALE_LIMITS_DB[1])]


class Section(Struct, frozen=True, omit_defaults=True):
    """Written out, a section holds only what differs from the defaults."""


class Location(Section, frozen=True):
    latitude: Annotated[float, Meta(ge=-90, le=90, description="degrees from -90 to 90, such as 51.539")]
    longitude: Annotated[float, Meta(ge=-180, le=180, description="degrees from -180 to 180, such as -0.143")]


class Site(Section, frozen=True):
    id: Name
    height_m: Annotated[float, Meta(ge=0, le=1000, description="metres, such as 4.5")] | None = None
    mounting: Name | None = None


class Node(Section, frozen=True):
    id: Name
    location: Location | None = None
    timezone: str | None = None
    site: Site | None = None

    def __post_init__(self) -> None:
        if self.timezone is not None:
            import zoneinfo

            try:
                zoneinfo.ZoneInfo(self.timezone)
            except (KeyError, ValueError, OSError):
                raise ValueError(
                    f"timezone {self.timezone!r} is unknown; use a name such as Europe/London"
                ) from None


class Audio(Section, frozen=True):
    device: str | None = None
    channels: (
        Annotated[
            list[Annotated[int, Meta(ge=1, le=64)]],
            Meta(min_length=1, max_length=2, description="one or two inputs counted from 1, such as [3, 4]"),
        ]
        | None
    ) = None
    file: Path | None = None
    realtime: Switch = True
    loop: Switch = False
    start: (
        Annotated[datetime, Meta(tz=True, description="a time with its zone, such as 2027-01-31T08:00:00Z")]
        | None
    ) = None

    def __post_init__(self) -> None:
        if self.device is not None and self.file is not None:
            raise ValueError("give either device or file, not both")
        if self.file is None and (self.loop or self.start or not self.realtime):
            raise ValueError("realtime, loop and start apply only to a file; remove them")
        if self.channels and len(set(self.channels)) < len(self.channels):
            raise ValueError("channels names one input twice; for one microphone, name it once")


class Calibration(Section, frozen=True):
    full_scale_db: Annotated[
        _FullScale | Annotated[list[_FullScale], Meta(min_length=1, max_length=2)] | None,
        Meta(description="dB SPL from 40 to 200, such as 120.0, or one for each channel: [120.0, 119.5]"),
    ] = None
    noise_floor_db: Annotated[float, Meta(ge=0, le=80, description="dB(A) from 0 to 80")] | None = None
    response_file: list[Path] | None = None

    def __post_init__(self) -> None:
        if self.response_file is not None and len(self.response_file) not in (1, 2):
            raise ValueError("response_file takes one file, or one for each channel")


class Levels(Section, frozen=True):
    third_octaves: Switch = False


class Model(Section, frozen=True):
    file: Path | None = None
    sound_field: Annotated[Literal["free", "diffuse"], Meta(description="free or diffuse")] = "free"


class Address(NamedTuple):
    host: str
    port: int
    tls: bool

    @property
    def is_loopback(self) -> bool:
        import ipaddress

        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


class Mqtt(Section, frozen=True):
    url: str
    prefix: Prefix = "dinwatch"
    protocol: Annotated[Literal["5", "3.1.1"], Meta(description="5 or 3.1.1")] = "5"
    username: str | None = None
    password_file: Path | None = None
    password_credential: Name | None = None
    allow_cleartext_password: Switch = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    low_traffic: Switch = False
    answer_hub: Switch = True

    def __post_init__(self) -> None:
        address, has_password = self.address, bool(self.password_file or self.password_credential)
        if self.password_file and self.password_credential:
            raise ValueError("give either password_file or password_credential, not both")
        if has_password and not self.username:
            raise ValueError("a password needs a username")
        if has_password and not (address.tls or address.is_loopback or self.allow_cleartext_password):
            raise ValueError(
                "the password would cross the network in clear; use mqtts://, or set "
                "allow_cleartext_password: true if a VPN protects the link"
            )
        if (self.ca_file or self.cert_file) and not address.tls:
            raise ValueError("ca_file and cert_file need a url that starts with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")

    @property
    def address(self) -> Address:
        # No message repeats the URL, which might hold a password.
        if "@" in self.url:
            raise ValueError("url must not hold credentials; use username and password_file")
        try:
            parts = urlsplit(self.url)
            default_port = {"mqtt": 1883, "mqtts": 8883}[parts.scheme]
            if parts.hostname and parts.path in ("", "/") and not parts.query and parts.port != 0:
                return Address(parts.hostname, parts.port or default_port, parts.scheme == "mqtts")
        except (KeyError, ValueError):
            pass
        raise ValueError("url must look like mqtt://host:1883 or mqtts://host:8883")


class Storage(Section, frozen=True):
    directory: Path = Path("/var/lib/dinwatch")
    max_megabytes: Annotated[int, Meta(ge=1, le=100_000, description="whole megabytes from 1 to 100000")] = (
        1000
    )


class Clock(Section, frozen=True):
    always_trusted: Switch = False


class HealthReports(Section, frozen=True):
    interval_s: Annotated[float, Meta(ge=1, le=86_400, description="seconds from 1 to 86400")] | None = None
    grade_microphones: Switch = True


class Summaries(Section, frozen=True):
    interval_minutes: Annotated[int, Meta(ge=1, le=1440, description="minutes from 1 to 1440")] = 15
    threshold_db: Annotated[float, Meta(ge=0, le=140, description="dB(A) from 0 to 140")] = 70
    min_coverage: Annotated[float, Meta(ge=0, le=1, description="a share from 0 to 1, such as 0.75")] = 0.75
    day_starts: _QuarterHour = "07:00"
    evening_starts: _QuarterHour = "19:00"
    night_starts: _QuarterHour = "23:00"

    def __post_init__(self) -> None:
        if 1440 % self.interval_minutes:
            raise ValueError("interval_minutes must divide a day evenly")
        if not (edges := self.edges_minutes)[0] < edges[1] < edges[2]:
            raise ValueError("the day, the evening and the night must start in that order")

    @property
    def edges_minutes(self) -> list[int]:
        """After the date's midnight: the three starts, and the end of the night."""
        parts = (text.partition(":") for text in (self.day_starts, self.evening_starts, self.night_starts))
        day, *later = (60 * int(hours) + int(minutes or 0) for hours, _, minutes in parts)
        return [day, *(day + (minutes - day) % 1440 for minutes in later), day + 1440]


class Threshold(Section, frozen=True):
    above: Annotated[float, Meta(ge=0, le=200)]
    clear_below: Annotated[float, Meta(ge=0, le=200)] | None = None
    hold_s: Annotated[float, Meta(ge=0, le=86_400)] = 0

    def __post_init__(self) -> None:
        if self.clear_below is not None and self.clear_below > self.above:
            raise ValueError("clear_below cannot be higher than above")


class Alerts(Section, frozen=True):
    laeq_db: Threshold | None = None
    lafmax_db: Threshold | None = None
    annoyance: Threshold | None = None


class Datastreams(Section, frozen=True):
    laeq_db: int | None = None
    lafmax_db: int | None = None
    annoyance: int | None = None
    psychoacoustic_annoyance: int | None = None
    loudness_sone: int | None = None


class Formats(Section, frozen=True):
    home_assistant: Switch = False
    home_assistant_prefix: Prefix = "homeassistant"
    fiware: Switch = False
    fiware_api_key: Name | None = None
    sensorthings: Datastreams = Datastreams()


class Updates(Section, frozen=True):
    public_key: (
        Annotated[
            str,
            Meta(pattern=r"\A[A-Za-z0-9+/]{43}=\Z", description="the key from `dinwatch fleet credentials`"),
        ]
        | None
    ) = None
    trial_s: Annotated[float, Meta(ge=10, le=86_400, description="seconds from 10 to 86400")] = 300


class Config(Section, frozen=True):
    node: Node
    mqtt: Mqtt
    audio: Audio = Audio()
    calibration: Calibration = Calibration()
    levels: Levels = Levels()
    model: Model = Model()
    storage: Storage = Storage()
    clock: Clock = Clock()
    health: HealthReports = HealthReports()
    summaries: Summaries = Summaries()
    alerts: Alerts = Alerts()
    formats: Formats = Formats()
    updates: Updates = Updates()

    def __post_init__(self) -> None:
        if self.formats.fiware and not self.node.location:
            raise ValueError("formats has fiware on, which needs node.location")

    @property
    def state_interval_s(self) -> float:
        """Between the messages that Home Assistant shows."""
        return self.health_interval_s if self.mqtt.low_traffic else 0

    @property
    def health_interval_s(self) -> float:
        return self.health.interval_s or (900 if self.mqtt.low_traffic else 60)

    @property
    def topic_root(self) -> str:
        return f"{self.mqtt.prefix}/{self.node.id}"


def parse_config(text: bytes, name: str, folder: Path) -> Config:
    """Relative paths are taken from `folder`."""
    return yaml_file.build(yaml_file.compose(text, name), Config, folder)
