"""A lasting fault in a microphone's sound, such as water, crackle or hum."""

import logging
import statistics
from collections import defaultdict, deque
from functools import cached_property

from dinwatch.core.grader import LOW_GRADE, Grader
from dinwatch.core.pipeline import Result
from dinwatch.core.reading import INVALIDATING_FLAGS
from dinwatch.core.windows import Window

log = logging.getLogger(__name__)

_EVERY_WINDOWS = 8  # 64 s
_LASTING_GRADES = 15
_QUIETEST_DB = 50  # LAeq; on a quiet night, a sound microphone's own noise is hiss
_UNFIT_FLAGS = INVALIDATING_FLAGS | {"near_noise_floor"}


class GradeWatch:
    """Each channel's median over a quarter of an hour, so that one odd sound does not count."""

    def __init__(self, is_on: bool) -> None:
        self._is_on, self._windows = is_on, 0
        self._grades: defaultdict[int, deque[float]] = defaultdict(lambda: deque(maxlen=_LASTING_GRADES))

    @cached_property
    def _grader(self) -> Grader:
        return Grader()

    def add(self, window: Window, result: Result) -> None:
        self._windows += 1
        is_fit = (
            _UNFIT_FLAGS.isdisjoint(result.measurement.flags)
            and (result.measurement.laeq_db or 0) >= _QUIETEST_DB
        )
        if not (self._is_on and is_fit and self._windows >= _EVERY_WINDOWS):
            return
        self._windows = 0
        try:
            grades = self._grader.grades(window.samples)
        except Exception as error:  # whatever it does, the readings go on
            log.error("grading the microphones failed: %s", error)
            return
        for channel, grade in enumerate(grades):
            if grade is not None and channel in result.channel_laeq_db:
                self._grades[channel].append(grade)
            else:
                self._grades[channel].clear()

    @property
    def grade(self) -> float | None:
        """Of the worse channel."""
        lasting = [statistics.median(each) for each in self._grades.values() if len(each) == _LASTING_GRADES]
        return round(min(lasting), 1) if lasting else None

    @property
    def is_fault(self) -> bool:
        return self.grade is not None and self.grade < LOW_GRADE
