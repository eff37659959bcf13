"""Why a request fails, besides the `InputError` that gets a 422."""


class Refusal(Exception):
    status: int


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Unavailable(Refusal):
    """The database did not answer. A write may or may not have happened, so repeat it."""

    status = 503
