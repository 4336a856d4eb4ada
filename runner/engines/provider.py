"""What the engines share in keeping a consultative turn with its session's provider (same-provider).

Only what selects the provider and the login is restored. If that would let the project run code, the turn is
refused instead, because going on without it would send the session's history somewhere else.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from actors.session.ports import Unconfined

# Each is a regular expression for the names of variables.
NETWORK = r"(?i:(HTTPS?|ALL|NO)_PROXY)|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|NODE_TLS_REJECT_UNAUTHORIZED"
AWS = r"AWS_\w+"
GOOGLE_CLOUD = r"GOOGLE_(APPLICATION_CREDENTIALS|CLOUD_\w+|EXTERNAL_\w+)|GCLOUD_PROJECT|CLOUDSDK_\w+"
AZURE = r"AZURE_(CLIENT|TENANT|AUTHORITY|FEDERATED|TOKEN|CONFIG)_\w+"
# These name a file or folder of settings, and such settings can name a command that fetches the login.
SETTINGS_PLACES = re.compile(
    r"HOME|\w+_HOME|\w+_CONFIG(_DIR|_FILE)?|AWS_SHARED_CREDENTIALS_FILE|GEMINI_CLI_SYSTEM_\w+_PATH"
)
COMMANDS = re.compile(r"\w+_ALLOW_EXECUTABLES|CLOUDSDK_PYTHON\w*|OPENCODE_CONFIG_CONTENT")


def select(variables: Mapping[str, str], names: list[str], folder: Path, source: str) -> dict[str, str]:
    """The variables with these names. Raises `Unconfined` if one of them could run the project's code."""
    wanted = re.compile("|".join([NETWORK, *names]))
    selected = {name: value for name, value in variables.items() if wanted.fullmatch(name)}
    for name, value in selected.items():
        in_project = SETTINGS_PLACES.fullmatch(name) and _is_inside(folder, value)
        if value and (in_project or COMMANDS.fullmatch(name)):
            raise unsafe(name, source)
    return selected


def unsafe(setting: str, source: object) -> Unconfined:
    return Unconfined(
        f"its model provider depends on {setting} in {source}, "
        "which a consultative turn cannot be given safely"
    )


def _is_inside(folder: Path, place: str) -> bool:
    return Path(os.path.realpath(folder / place)).is_relative_to(os.path.realpath(folder))
