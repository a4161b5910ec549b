"""Listeners' single ratings, from a listening test's folder or from any tool's table."""

import logging
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from dinwatch.core.errors import UserError
from dinwatch.core.tables import Row, read_table
from dinwatch_convert.listening.protocol import SCALES, Protocol
from dinwatch_convert.listening.study import FILE_NAME, Study

log = logging.getLogger(__name__)

_COLUMNS = ("listener", "clip", "rating")
CLIP_NAMES = dict.fromkeys(("stimulus", "sound", "sample", "file", "filename", "clip_id"), "clip")
_OTHER_NAMES = {
    **dict.fromkeys(("subject", "participant", "juror", "rater", "listener_id"), "listener"),
    **CLIP_NAMES,
    **dict.fromkeys(("score", "annoyance", "answer", "response"), "rating"),
}


@dataclass
class Answers:
    protocol: Protocol
    ratings: dict[str, dict[str, list[float]]] = field(default_factory=dict)  # by listener, then by clip
    replies: dict[str, dict[str, str]] = field(default_factory=dict)  # by listener, then by question

    def add(self, listener: str, clip: str, rating: float) -> None:
        self.ratings.setdefault(listener, {}).setdefault(clip, []).append(rating)


def read_answers(path: Path, protocol: Protocol | None = None, equal_at: int = 0) -> Answers:
    """`equal_at` is the number that an anchored table has for "equally annoying"."""
    if path.is_dir() or path.suffix == ".sqlite":
        answers = _from_study(Study(path / FILE_NAME if path.is_dir() else path))
        if protocol not in (None, answers.protocol):
            raise UserError(f"{path} was run by the {answers.protocol} protocol; leave --protocol out")
    else:
        answers = _from_table(read_table(path, _COLUMNS, _OTHER_NAMES), protocol or "absolute", equal_at)
    if not answers.ratings:
        raise UserError(f"{path} holds no ratings")
    return answers


def _from_study(study: Study) -> Answers:
    answers = Answers(study.design.protocol)
    for rating in study.ratings():
        answers.add(*rating)
    for listener in study.listeners():
        replies = msgspec.json.decode(listener.replies or b"[]")
        answers.replies[listener.pseudonym] = dict(zip(study.design.questions, replies, strict=False))
    return answers


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _from_table(rows: list[Row], protocol: Protocol, equal_at: int) -> Answers:
    answers, scale = Answers(protocol), SCALES[protocol]
    offset = equal_at if protocol == "anchored" else 0
    by_words = {f"{words}{end}": value for value, words in scale.items() for end in ("", " annoying")}
    listeners: dict[str, str] = {}  # each name's first spelling, so that L1 and l1 are one listener
    clips: dict[str, str] = {}
    if unanswered := [row.place for row in rows if not row.cells.get("rating")]:
        log.warning("left out %d rows with no rating, the first at %s", len(unanswered), unanswered[0])
    for row in (row for row in rows if row.cells.get("rating")):
        listener, clip, words = row.text("listener"), row.text("clip"), row.text("rating").lower()
        try:
            rating = (
                by_words[words]
                if words in by_words
                else row.number("rating", min(scale) + offset, max(scale) + offset) - offset
            )
        except UserError as error:
            raise UserError(f"{error} (see --protocol and --equal-at for other scales)") from None
        answers.add(
            listeners.setdefault(_plain(listener), listener),
            clips.setdefault(_plain(clip), clip),
            rating,
        )
    return answers
