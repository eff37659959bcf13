"""What is failing in this process, for the log, /readyz and /metrics."""

import logging

from nearwise.core.errors import InputError
from nearwise.service.refusals import Refusal

log = logging.getLogger("nearwise")


class Health:
    """A trouble is logged when it begins and when it ends, not each time that it is met."""

    def __init__(self) -> None:
        self.troubles: dict[str, str] = {}  # each one's cause, by what is failing

    def fail(self, name: str, error: BaseException) -> None:
        root = error.__cause__ if isinstance(error, Refusal) and error.__cause__ else error
        root = getattr(root, "orig", None) or root  # the driver's words, without the statement
        cause = str(root).strip().partition("\n")[0] or type(root).__name__
        if name not in self.troubles:
            is_foreseen = isinstance(error, Refusal | InputError | OSError)
            log.error("%s failed: %s", name, cause, exc_info=None if is_foreseen else error)
        self.troubles[name] = cause

    def recover(self, name: str) -> None:
        if self.troubles.pop(name, None) is not None:
            log.info("%s recovered", name)
