"""An agent's requests for permission. The turn's mode answers most, and a person the rest."""

from collections.abc import Callable

from actors.engine import AskedPerson, Event
from protocol.ids import new_id
from protocol.questions import Response
from runner.engines.acp.profile import Profile
from runner.engines.acp.rpc import Json, Respond
from runner.engines.requests import permission_request

CANCELLED = {"outcome": {"outcome": "cancelled"}}
# "Always" is only a last resort, because the agent may write that choice into the user's settings.
_ALLOW, _REJECT = ("allow_once", "allow_always"), ("reject_once",)


class Permissions:
    def __init__(self, profile: Profile, tell: Callable[[Event], None]) -> None:
        self._profile, self._tell = profile, tell
        self._open: dict[str, tuple[Respond, Json, Json]] = {}  # with the results that allow and reject

    def hear(self, run: str, asked: Json, respond: Respond) -> None:
        allow, reject = _choice(asked, _ALLOW), _choice(asked, _REJECT)
        if self._profile.confined:  # a consultative turn's own tools never ask
            respond(reject)
        elif self._profile.asks_only_by_rule:
            call, id = asked["toolCall"], new_id()
            self._open[id] = respond, allow, reject
            request = permission_request(str(call.get("title") or "tool"), call.get("rawInput") or {})
            self._tell(AskedPerson(run, id, request))
        else:
            respond(allow)

    def answer(self, id: str, response: Response) -> None:
        if id in self._open:
            respond, allow, reject = self._open.pop(id)
            respond(allow if response.outcome == "approved" else reject)

    def cancel_all(self) -> None:
        """The protocol asks this of a client whose turn is cancelled."""
        while self._open:
            respond, *_ = self._open.popitem()[1]
            respond(CANCELLED)


def _choice(asked: Json, kinds: tuple[str, ...]) -> Json:
    ids = [option["optionId"] for kind in kinds for option in asked["options"] if option["kind"] == kind]
    return {"outcome": {"outcome": "selected", "optionId": ids[0]}} if ids else CANCELLED
