"""Whether an operator may be recorded."""

from collections.abc import Sequence
from datetime import datetime

from rigd.errors import RefusedError
from rigd.shift.shift_log import ShiftLog
from rigd.store.recalls import Recall, check_consent, stand_in

WITHDRAWN = (
    "The operator's consent was withdrawn. Hand the shift over, or give a new reference: "
    "`rigd shift operator NAME --consent REFERENCE`."
)


class Consents:
    """Checks operators' consents against the recalls in force."""

    def __init__(self, shift_log: ShiftLog) -> None:
        self.recalls: Sequence[Recall] = ()
        self.problem: str | None = None  # Why the recalls cannot be read.
        self._shift_log = shift_log

    def require(self, operator: str, consent: str | None, now: datetime) -> None:
        """Refuse a withdrawn consent. An operator who gives none is held to their last one."""
        references = [consent] if consent else self._implied(operator)
        if references and self.problem:
            raise RefusedError(f"The operator's consent cannot be checked. {self.problem}")
        try:
            for reference in references:
                check_consent(self.recalls, reference, now)
        except RefusedError as error:
            whose = "" if consent else "This operator's last consent no longer holds. "
            raise RefusedError(f"{whose}{error}") from None

    def objection(self, now: datetime) -> str | None:
        """Why the open shift's operator may not be recorded. It is logged, so it has no names."""
        try:
            if shift := self._shift_log.shift:
                self.require(shift.operator, shift.consent, now)
        except RefusedError:
            return self.problem or WITHDRAWN
        return None

    def _implied(self, operator: str) -> list[str]:
        recalled = [recall.consent for recall in self.recalls if recall.is_also(operator)]
        return list(filter(None, [self._shift_log.consents.get(stand_in(operator)), *recalled]))
