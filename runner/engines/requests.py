"""How any engine's guarded tool call is shown to a person."""

import json

from protocol.questions import Request
from runner.engines.driver import Json


def permission_request(tool: str, arguments: Json) -> Request:
    """Every argument is shown, because a person who sees only a part could allow something else."""
    rest = dict(arguments)
    reason = str(rest.pop("description", ""))
    lines = [rest.pop("command")] if isinstance(rest.get("command"), str) else []
    for name, value in rest.items():
        lines.append(f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
    return Request("permission", tool=tool, action="\n".join(lines), reason=reason)
