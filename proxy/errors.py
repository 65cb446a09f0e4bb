"""The project's exception tree."""


class GuruError(Exception):
    """The message is one line, fit to show to the user."""


class BadOption(GuruError):
    """A flag, variable or file that the user wrote cannot be used."""


class Refused(GuruError):
    """The proxy itself answers a request with an error, and nothing goes upstream."""

    def __init__(self, status: int, reason: str, message: str, *, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        self.retry_after = retry_after
        self.tenant = ""
        """Whose request it was, once a hosted service knows."""
        self.details: dict[str, object] = {}
        """More members for the error's body."""


class OverBudget(Refused):
    """`kind` is the error's type in the reply."""

    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(status, "budget_exceeded", message)
        self.kind = kind
