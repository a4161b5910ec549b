"""The source that a configuration names."""

from dinwatch.capture.microphone import Microphone
from dinwatch.capture.replay import Replay
from dinwatch.capture.source import Source
from dinwatch.core.config import Audio


def open_source(audio: Audio, *, hurry: bool = False) -> Source:
    """In a `hurry`, a file is read once and at full speed."""
    if audio.file is None:
        return Microphone(audio)
    return Replay(
        audio.file, audio.channels, realtime=audio.realtime and not hurry, loop=audio.loop and not hurry
    )
