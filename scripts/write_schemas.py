"""Writes the JSON Schemas in docs/ from the definitions of the messages."""

import json
from pathlib import Path

from dinwatch.core.health import Health
from dinwatch.core.indicators.alerts import Alert
from dinwatch.core.indicators.summaries import Summary
from dinwatch.core.reading import Reading, json_schema

for message_type in (Reading, Health, Summary, Alert):
    path = Path(__file__).parent.parent / "docs" / f"{message_type.__name__.lower()}.schema.json"
    path.write_text(json.dumps(json_schema(message_type), indent=2, ensure_ascii=False) + "\n")
