"""Readings in the formats that dashboards already speak; see docs/dashboards.md."""

import re
import zlib
from datetime import timedelta
from typing import Any

import msgspec

from dinwatch import __version__
from dinwatch.core.config import Config
from dinwatch.core.indicators.sample import Sample

# field: name, unit, device class
_HOME_ASSISTANT_SENSORS = {
    "annoyance": ("Annoyance", None, None),
    "psychoacoustic_annoyance": ("Psychoacoustic annoyance", None, None),
    "loudness_sone": ("Loudness", "sone", None),
    "laeq_db": ("LAeq", "dBA", "sound_pressure"),
    "lafmax_db": ("LAFmax", "dBA", "sound_pressure"),
}


def foreign_topics(config: Config) -> dict[str, str]:
    """Every topic that the formats use, by what it carries. The node must be allowed to write them."""
    formats, topics = config.formats, {}
    if formats.home_assistant:
        topics["discovery"] = f"{formats.home_assistant_prefix}/device/{_home_assistant_id(config)}/config"
    if formats.fiware:
        key = formats.fiware_api_key
        topics["fiware"] = f"/json/{key}/{config.node.id}/attrs" if key else f"{config.topic_root}/fiware"
    datastreams = msgspec.structs.asdict(formats.sensorthings)
    return topics | {
        name: f"v1.1/Datastreams({number})/Observations"
        for name, number in datastreams.items()
        if number is not None
    }


def observations(config: Config, sample: Sample) -> list[tuple[str, bytes]]:
    """Topics and payloads for FIWARE and SensorThings, which cannot carry doubt and so get none."""
    topics = foreign_topics(config)
    if not (topics and sample.valid and sample.is_dated):
        return []
    start, end = (msgspec.to_builtins(sample.start + timedelta(seconds=s)) for s in (0, sample.duration_s))
    messages: list[tuple[str, Any]] = [
        (topic, {"phenomenonTime": f"{start}/{end}", "resultTime": end, "result": value})
        for name, topic in topics.items()
        if (value := getattr(sample, name, None)) is not None
    ]
    if "fiware" in topics and (location := config.node.location):
        values = {"LAeq": sample.laeq_db, "LAmax": sample.lafmax_db, "annoyance": sample.annoyance}
        entity = {
            "id": f"urn:ngsi-ld:NoiseLevelObserved:{config.node.id}",
            "type": "NoiseLevelObserved",
            "dateObservedFrom": start,
            "dateObservedTo": end,
            "TimeInstant": end,  # or the IoT Agent would date a backlog by its arrival
            "location": {"type": "Point", "coordinates": [location.longitude, location.latitude]},
        }
        messages.append(
            (topics["fiware"], entity | {name: value for name, value in values.items() if value is not None})
        )
    return [(topic, msgspec.json.encode(payload)) for topic, payload in messages]


def home_assistant_state(sample: Sample) -> bytes:
    return msgspec.json.encode(
        {name: getattr(sample, name) if sample.valid else None for name in _HOME_ASSISTANT_SENSORS}
    )


def home_assistant_discovery(config: Config) -> bytes:
    identifier = _home_assistant_id(config)
    components = {
        field: {
            "platform": "sensor",
            "unique_id": f"{identifier}_{field}",
            "name": name,
            "value_template": f"{{{{ value_json.{field} }}}}",
            "state_class": "measurement",
            "suggested_display_precision": 1,
            "expire_after": round(config.state_interval_s * 2 + 30),
        }
        | ({"unit_of_measurement": unit} if unit else {})
        | ({"device_class": device_class} if device_class else {})
        for field, (name, unit, device_class) in _HOME_ASSISTANT_SENSORS.items()
    }
    return msgspec.json.encode(
        {
            "device": {
                "identifiers": [identifier],
                "name": config.node.id,
                "model": "dinwatch node",
                "sw_version": __version__,
            },
            "origin": {"name": "dinwatch", "sw_version": __version__},
            "state_topic": f"{config.topic_root}/state",
            "availability_topic": f"{config.topic_root}/status",
            "components": components,
        }
    )


def _home_assistant_id(config: Config) -> str:
    """Its ids allow fewer characters than ours; the checksum keeps a.b and a-b apart."""
    plain = re.sub("[^a-zA-Z0-9_-]", "_", config.node.id)
    return f"dinwatch_{plain}_{zlib.crc32(config.topic_root.encode()):08x}"
