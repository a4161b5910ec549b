"""The capture process: the only code that touches PortAudio.

PortAudio can hang in any call and never sees a replugged device, so it lives in a process that can be
killed. Standard output carries records: a HEADER, then JSON or float32 frames. It never imports numpy.
"""

import json
import os
import queue
import struct
import sys
import threading
import time
from typing import Any

HEADER = struct.Struct("<B?Id")  # kind, overflow, length in bytes, monotonic seconds at the last frame
MESSAGE, FRAMES = 0, 1

_RATE_HZ = 48_000
_BLOCK_S = 0.25
_BUFFER_S = 1.0
_QUEUE_S = 30  # rides out a stalled disk in the parent


def _message(**fields: Any) -> bytes:
    payload = json.dumps(fields).encode()
    return HEADER.pack(MESSAGE, False, len(payload), 0) + payload


def _inputs(sounddevice: Any) -> list[dict[str, Any]]:
    return [
        {
            "index": d["index"],
            "name": d["name"],
            "channels": d["max_input_channels"],
            "rate_hz": round(d["default_samplerate"]),
        }
        for d in sounddevice.query_devices()
        if d["max_input_channels"]
    ]


def _block_end_s(now_s: float, age_s: float) -> float:
    """When a block's last frame was captured, from the age of its first, which not every driver gives.

    Where the device's periods differ from our blocks, the wait for a block creeps up and falls back,
    which would pass for lost sound.
    """
    return now_s - age_s + _BLOCK_S if 0 < age_s < _QUEUE_S else now_s


def _open(
    sounddevice: Any, device: str | None, inputs: list[int] | None, records: "queue.Queue[bytes]"
) -> Any:
    found = sounddevice.query_devices(int(device) if device and device.isdecimal() else device, "input")
    inputs = inputs or [1, 2][: found["max_input_channels"]]
    if max(inputs) > found["max_input_channels"]:
        raise ValueError(f"{found['name']} has no input {max(inputs)}; it has {found['max_input_channels']}")
    # Whatever the card's word length, PortAudio scales it so that full scale is 1.
    settings = {"device": found["index"], "channels": max(inputs), "dtype": "float32"}
    try:
        sounddevice.check_input_settings(samplerate=_RATE_HZ, **settings)
        rate_hz = _RATE_HZ
    except sounddevice.PortAudioError:
        rate_hz = round(found["default_samplerate"])

    def on_block(frames: Any, _count: int, times: Any, status: Any) -> None:
        ended_s = _block_end_s(time.monotonic(), times.currentTime - times.inputBufferAdcTime)
        # A full queue stalls the stream, and the parent's frame count then shows the gap.
        records.put(HEADER.pack(FRAMES, status.input_overflow, len(frames), ended_s) + bytes(frames))

    stream = sounddevice.RawInputStream(
        samplerate=rate_hz,
        blocksize=round(_BLOCK_S * rate_hz),
        latency=_BUFFER_S,
        callback=on_block,
        finished_callback=lambda: records.put(_message(error=f"{found['name']} stopped; was it unplugged?")),
        **settings,
    )
    records.put(_message(name=found["name"], rate_hz=rate_hz, channels=max(inputs), inputs=inputs))
    stream.start()
    return stream


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # sound libraries may print
    request = json.loads(sys.argv[1])
    records: queue.Queue[bytes] = queue.Queue(round(_QUEUE_S / _BLOCK_S))
    try:
        import sounddevice
    except OSError:
        records.put(_message(error="the PortAudio library is missing; run: sudo apt install libportaudio2"))
    else:
        try:
            if request is None:
                records.put(_message(devices=_inputs(sounddevice)))
            else:
                _stream = _open(sounddevice, request["device"], request["inputs"], records)
        except (ValueError, sounddevice.PortAudioError) as error:
            records.put(_message(error=" ".join(str(error).split())))
    while True:
        output.write(records.get())
        output.flush()


if __name__ == "__main__":
    main()
