"""Where a project can choose opencode's or Gemini CLI's provider, and what is restored (same-provider)."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from runner.engines import provider
from runner.engines.site import user_folder, user_home
from runner.settings_files import Json, parse_settings, settings_in, variables_in

SECRETS = "the project's secrets"
GEMINI_VARIABLES = (
    r"GEMINI_(API_KEY\w*|MODEL|DEFAULT_AUTH_TYPE|CLI_(HOME|CUSTOM_HEADERS|USE_COMPUTE_ADC|SYSTEM_\w+_PATH))"
    r"|GOOGLE_(API_KEY|GENAI_\w+|\w+_BASE_URL)|CODE_ASSIST_\w+|HOME"
)
OPENCODE_FILES = ("config.json", "opencode.json", "opencode.jsonc")
OPENCODE_CHOICES = ("model", "small_model", "enabled_providers", "disabled_providers", "provider")
OPENCODE_VARIABLES = r"OPENCODE_(API_KEY|AUTH_CONTENT|CONFIG\w*|DB)|XDG_(CONFIG|DATA|STATE)_HOME|HOME"
# opencode picks a provider by itself if it finds that provider's key, so the settings may name none.
COMMON_PROVIDERS = (
    r"(ANTHROPIC|OPENAI|OPENROUTER|GEMINI|GOOGLE_GENERATIVE_AI|GROQ|MISTRAL|DEEPSEEK|XAI|TOGETHER|FIREWORKS"
    r"|CEREBRAS|MOONSHOT|ZHIPU|DASHSCOPE|AI_GATEWAY|AZURE)_(API_KEY|BASE_URL|RESOURCE_NAME)"
)
OTHER_NAMES = {
    "amazon-bedrock": provider.AWS,
    "google-vertex": rf"{provider.GOOGLE_CLOUD}|(GOOGLE_)?VERTEX_\w+",
    "github-copilot": "GITHUB_TOKEN",
    "huggingface": "HF_TOKEN",
    "cloudflare": r"CLOUDFLARE_(ACCOUNT_ID|GATEWAY_ID|API_TOKEN|API_KEY)",
}


def gemini_variables_file(folder: Path, env: Mapping[str, str]) -> Path | None:
    """It loads only the first such file, looking upward from the project and then in the user's home."""
    folders = (folder, *folder.parents, user_folder(env, "gemini").parent)
    files = (each / name for each in folders for name in (".gemini/.env", ".env"))
    return next(filter(Path.is_file, files), None)


def gemini_secrets(folder: Path, env: Mapping[str, str], secrets: Mapping[str, str]) -> dict[str, str]:
    names = [GEMINI_VARIABLES, provider.GOOGLE_CLOUD]
    given = provider.select(secrets, names, folder, SECRETS)
    if file := gemini_variables_file(folder, env):
        unset = {name: value for name, value in variables_in(file).items() if name not in env}
        given |= provider.select(unset, names, folder, str(file))
    return given


def opencode_choices(folder: Path) -> Json:
    """The project's choice of provider and model. Raises `Unconfined` if that loads code or reads a file."""
    choices: Json = {}
    for file in _opencode_project_files(folder):
        config = settings_in(file)
        chosen = {key: config[key] for key in OPENCODE_CHOICES if key in config}
        match config.get("agent"):
            case dict(agents) if isinstance(agent := agents.get(config.get("default_agent", "build")), dict):
                chosen |= {"model": agent["model"]} if "model" in agent else {}
        text = json.dumps(chosen)
        if "{file:" in text:
            raise provider.unsafe("a {file:…} reference", file)
        for package in re.findall(r'"npm": "([^"]*)"', text):
            if not re.fullmatch(r"@ai-sdk/[\w/-]+|@openrouter/ai-sdk-provider", package):
                raise provider.unsafe(f"the package {package}", file)
        choices = merged(choices, chosen)
    return choices


def opencode_user_configs(env: Mapping[str, str]) -> list[Json]:
    folders = [user_folder(env, "opencode-config"), user_home(env) / ".opencode"]
    folders += [Path(env["OPENCODE_CONFIG_DIR"])] if env.get("OPENCODE_CONFIG_DIR") else []
    files = [
        Path(env.get("OPENCODE_CONFIG", "")),
        *(each / name for each in folders for name in OPENCODE_FILES),
    ]
    return [settings_in(file) for file in files]


def opencode_secrets(
    folder: Path, env: Mapping[str, str], secrets: Mapping[str, str], model: str | None
) -> dict[str, str]:
    inherited = parse_settings(env.get("OPENCODE_CONFIG_CONTENT", ""), "OPENCODE_CONFIG_CONTENT")
    configs = [*opencode_user_configs(env), opencode_choices(folder), inherited, {"model": model}]
    names = [OPENCODE_VARIABLES, COMMON_PROVIDERS]
    for config in configs:
        chosen = {key: config[key] for key in OPENCODE_CHOICES if config.get(key)}
        names += re.findall(r"\{env:(\w+)\}", text := json.dumps(chosen))
        names += [
            name for listed in re.findall(r'"env": \[(.*?)]', text) for name in re.findall(r"\w+", listed)
        ]
        models = [str(chosen.get(key, "")).partition("/")[0] for key in ("model", "small_model")]
        for chosen_provider in filter(None, [*models, *map(str, chosen.get("provider", ()))]):
            names.append(re.sub(r"\W", "_", chosen_provider).upper() + "_(API_KEY|BASE_URL)")
            names += [each for name, each in OTHER_NAMES.items() if chosen_provider.startswith(name)]
    return provider.select(secrets, names, folder, SECRETS)


def merged(lower: Json, higher: Json) -> Json:
    """As both agents combine two files of settings: tables key by key, and anything else whole."""
    both = [key for key in higher if isinstance(lower.get(key), dict) and isinstance(higher[key], dict)]
    return lower | higher | {key: merged(lower[key], higher[key]) for key in both}


def _opencode_project_files(folder: Path) -> Iterator[Path]:
    """Those that it reads, from the project up to the root of its repository. A later one overrides."""
    upward = []
    for each in (folder, *folder.parents):
        upward.append(each)
        if (each / ".git").exists():
            break
    for each in [*reversed(upward), *(each / ".opencode" for each in upward)]:
        yield from (each / name for name in OPENCODE_FILES[1:])
