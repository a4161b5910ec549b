"""Made-up readings and health reports, with no sound behind them."""

import json
from datetime import UTC, datetime

import msgspec

from dinwatch.core.health import Health
from dinwatch.core.indicators.sample import decode_sample


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def reading(seq, start_s, db=60.0, **changes):
    return {
        **{
            "schema": 1,
            "node": "n1",
            "site": None,
            "store_id": "0123456789abcdef",
            "seq": seq,
            "model": "default-0",
        },
        **{
            "start": datetime.fromtimestamp(start_s, UTC).isoformat(),
            "duration_s": 8.0,
            "valid": 1,
            "flags": [],
        },
        **{
            "annoyance": round(min(10, max(0, (db - 35) / 6)), 3),
            "psychoacoustic_annoyance": 26.31,
            "loudness_sone": 20.14,
        },
        **{"sharpness_acum": 2.01, "roughness_asper": 0.1712, "fluctuation_vacil": 0.4123, "laeq_db": db},
        **{
            "lafmax_db": db + 3,
            "lcpeak_db": db + 20,
            "laf10_db": db + 2,
            "laf90_db": db - 2,
            "laeq_1s_db": [db] * 8,
        },
    } | changes


def sample(*arguments, **changes):
    return decode_sample(json.dumps(reading(*arguments, **changes)))


def stretch(start, end, level_at=lambda start_s: 60.0, step_s=8, **changes):
    starts_s = range(round(moment(start)), round(moment(end)), step_s)
    return [
        reading(n, s, level_at(s), **{"duration_s": step_s} | changes)
        for n, s in enumerate(starts_s, start=1)
    ]


def health(**changes):
    required = {
        f.name: 0 if f.type is int or "int," in str(f.type) else None for f in msgspec.structs.fields(Health)
    }
    texts = dict.fromkeys(("node", "version", "python", "runtime", "model"), "x")
    others = {"schema": 1, "time": datetime.now(UTC).isoformat(), "faults": [], "uptime_s": 1, "readings": 9}
    others |= {"microphone": "running", "calibration": "typed", "full_scale_db": [120], "clock_trusted": 1}
    return required | texts | others | {"update_state": "none", "outbox_megabytes": 1} | changes
