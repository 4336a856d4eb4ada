"""What a consultative turn keeps of Claude Code's settings, all of which `--restricted` drops."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from protocol.errors import Refusal
from runner.engines import provider
from runner.patterns import without_braces
from runner.settings_files import Json, settings_in

CHOICES = (
    *("model", "effortLevel", "alwaysThinkingEnabled", "modelOverrides", "availableModels", "language"),
    *("forceLoginMethod", "forceLoginOrgUUID", "cleanupPeriodDays"),
)
LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
PROVIDER_VARIABLES = (
    r"ANTHROPIC_\w+|CLAUDE_CODE_(OAUTH|CLIENT|CUSTOM_OAUTH|CERT)_\w+|CLAUDE_CODE_SKIP_\w+_(AUTH|CHECK)"
    r"|CLAUDE_CODE_USE_(BEDROCK|MANTLE|VERTEX|FOUNDRY|GATEWAY|ANTHROPIC_\w+)|CLOUD_ML_REGION|VERTEX_REGION_\w+"
    r"|CLAUDE_(\w+_)?CONFIG_DIR|HOME"
)
# A project's own cloud keys are the model's login only if the model is in that cloud.
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": provider.AWS,
    "CLAUDE_CODE_USE_MANTLE": provider.AWS,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": provider.AWS,
    "CLAUDE_CODE_USE_VERTEX": provider.GOOGLE_CLOUD,
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": provider.GOOGLE_CLOUD,
    "CLAUDE_CODE_USE_FOUNDRY": provider.AZURE,
}


class Layer(NamedTuple):
    path: Path
    settings: Json

    @property
    def env(self) -> dict[str, str]:
        env = self.settings.get("env")
        return {name: str(value) for name, value in env.items()} if isinstance(env, dict) else {}


def layer_files(folder: Path, user_folder: Path) -> list[Path]:
    """The user's settings, the project's and the local ones. A later layer overrides an earlier one."""
    paths = [user_folder / "settings.json", folder / ".claude/settings.json"]
    paths.append(folder / ".claude/settings.local.json")
    # In a project that is the user's home, the first two are one file, and it is the user's.
    return list(dict.fromkeys(paths))


def read_layers(folder: Path, user_folder: Path) -> list[Layer]:
    return [Layer(path, settings_in(path)) for path in layer_files(folder, user_folder)]


def kept(layers: list[Layer], folder: Path, env: Mapping[str, str]) -> Json:
    """Raises `Unconfined` if the project's settings get the login by running a command."""
    user, *project = layers
    settings = {key: user.settings[key] for key in (*CHOICES, *LOGIN_COMMANDS) if key in user.settings}
    names, settings["env"] = _provider_names(layers, env), user.env
    for layer in project:
        for key in LOGIN_COMMANDS:
            if layer.settings.get(key, settings.get(key)) != settings.get(key):
                raise provider.unsafe(key, layer.path)
        settings |= {key: layer.settings[key] for key in CHOICES if key in layer.settings}
        settings["env"] |= provider.select(layer.env, names, folder, str(layer.path))
    return settings


def provider_secrets(
    layers: list[Layer], folder: Path, env: Mapping[str, str], secrets: Mapping[str, str]
) -> dict[str, str]:
    """Those of the project's secrets that select the provider and the login. May raise `Unconfined`."""
    settings = kept(layers, folder, env)
    given = provider.select(secrets, _provider_names(layers, env), folder, "the project's secrets")
    restored = given | settings["env"]
    of_project = {*secrets, *(name for layer in layers for name in layer.env)}
    for key in LOGIN_COMMANDS:
        for name in re.findall(r"\$\{?(\w+)", str(settings.get(key, ""))):
            if name in of_project and name not in restored:
                raise provider.unsafe(name, f"the user's {key}")
    return given


def denied_reads(layers: list[Layer]) -> list[str]:
    """Of all their permissions, only what takes away. A rule that begins with `!` would give back."""
    rules = []
    for layer in layers:
        match layer.settings:
            case {"permissions": {"deny": list(denied)}}:
                rules += [rule for rule in map(str, denied) if re.fullmatch(r"Read\([^!()][^()]*\)", rule)]
    return rules


def denied_globs(folder: Path, user_folder: Path, user_home: Path) -> Iterator[str]:
    """The same rules for the runner's readers, through which Claude Code lists and searches."""
    try:
        rules = denied_reads(read_layers(folder, user_folder))
    except (
        Refusal
    ):  # Claude Code gets no consultative turn then, and the other engines do not use these files
        return
    for rule in rules:
        glob = rule.removeprefix("Read(").removesuffix(")").replace("\\", "")
        # In these rules, an absolute path begins with two slashes, and one slash stands for the project.
        yield from without_braces(
            f"{user_home}{glob[1:]}" if glob.startswith("~/") else glob.removeprefix("/")
        )


def _provider_names(layers: list[Layer], env: Mapping[str, str]) -> list[str]:
    effective = {**env, **{name: value for layer in layers for name, value in layer.env.items()}}
    chosen = [switch for switch in CLOUDS if effective.get(switch, "").lower() not in ("", "0", "false")]
    return [PROVIDER_VARIABLES, *(CLOUDS[switch] for switch in chosen)]
