"""Errors whose text is written for a person."""


class Refusal(Exception):
    """A request that cannot be met. The text names the cause and, where it can, what to do."""


class NotFound(Refusal):
    """The thing asked for does not exist, or is not the asker's to see."""


class Forbidden(Refusal):
    """The asker lacks the right."""


class Conflict(Refusal):
    """The request was sound, but the state has moved on."""


class TooLarge(Refusal):
    """A limit of size is passed."""


class Overloaded(Refusal):
    """A limit of rate is passed, or a part is down. The same request may work later."""
