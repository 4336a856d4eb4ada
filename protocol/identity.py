"""What enrolment gives a runner: its name, its keys, and the coordinator that it trusts."""

import msgspec

from protocol.errors import NotFound, Refusal
from protocol.home import Home, write_private


class Identity(msgspec.Struct, frozen=True):
    name: str
    address: str  # tcp://host:port
    coordinator_key: str  # the three keys are in Z85
    public_key: str
    secret_key: str

    def save(self, home: Home) -> None:
        write_private(home.identity, msgspec.json.encode(self))

    @classmethod
    def load(cls, home: Home) -> "Identity":
        try:
            return msgspec.json.decode(home.identity.read_bytes(), type=cls)
        except FileNotFoundError:
            raise NotFound(
                f"no runner is enrolled on {home.root}: run `otagh up`, or `otagh runner join TOKEN`"
            ) from None
        except msgspec.DecodeError as error:
            raise Refusal(f"{home.identity} is damaged ({error}): enrol this runner again") from None
