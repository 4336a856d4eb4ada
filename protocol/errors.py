"""Errors whose text is written for a person."""


class Refusal(Exception):
    """A request that cannot be met. The text names the cause and, where it can, what to do.

    A refusal that can reach the API has a `code`, by which programs know it and the panel translates it. Its
    text is then a template, which the facts fill in. The fact `field` names the input that is at fault.
    """

    def __init__(self, text: str, /, code: str | None = None, **facts: str | float) -> None:
        super().__init__(text.format_map(facts) if facts else text)
        self.code = code
        self.facts = facts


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
