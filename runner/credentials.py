"""Tells a credential from a plain setting, by its name and its value (masking)."""

import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from actors.session.mask import KEY_LENGTH

SECRET_NAME = re.compile(
    r"PASSW|PASSPHRASE|SECRET|CREDENTIAL|AUTHORIZATION|WEBHOOK|(API|ACCESS|PRIVATE)KEY|TOKEN(_|$)|_PWD$"
    r"|(^|_)(KEYS?|PASS|PASSCODE|PW|PIN|PAT|AUTH|SALT|PEPPER|COOKIE|DSN|OTP|JWT|BEARER|CVV)(_|$)"
)
# The last word of a name says what its value should be: PASSWORD_FILE holds a path, and TOKEN_TTL a number.
# A value of another shape is not taken on trust.
DESCRIBED_VALUES = {
    "DIR FILE PATH HOME SOCK SOCKET HELPER": r"[~.]*/.*|[\w./-]+(/[a-z_-]+|\.[a-z]\w{0,6})",
    "PORT TTL TIMEOUT SECONDS MS LIMIT SIZE LENGTH COUNT WORKERS VERSION": r"v?[\d.]+ ?[a-zA-Z]{0,7}",
    "ROUNDS EXPIRY EXPIRATION LIFETIME IN AGE MINUTES HOURS DAYS": r"\d+ ?[a-z]{0,7}",
    "URL URI ORIGIN ISSUER": r"https?://(localhost|127\.0\.0\.1)(:\d+)?[a-z/_-]*",
    "MODE LEVEL TYPE FORMAT PROVIDER DRIVER METHOD ALGORITHM": r"[a-zA-Z]+([_-][a-zA-Z]+)?|[A-Z]{2}\d{3}",
    "HOST HOSTS HOSTNAME DOMAIN REGION": r"[a-z0-9.,:*_ -]+",
    "NAME": r"[\w .-]+",
}
# The same, but another word can mark these names as secret, as in PASSWORD_DB.
SETTING_VALUES = {
    "ENV ENVIRONMENT STAGE PROFILE": r"[a-zA-Z]+([_-][a-zA-Z]+)?",
    "USER USERNAME DB DATABASE SCHEMA BUCKET PROJECT": r"[a-z0-9_.@-]+",
    "MODEL ZONE LOCATION TZ TIMEZONE LANG LOCALE DEBUG": r"[\w./:*-]+",
}
RANDOM = re.compile(rf"(?=[a-zA-Z]{{0,99}}\d)[a-zA-Z0-9]{{{KEY_LENGTH}}}")
SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|.?", re.IGNORECASE)
PLAIN_VALUE = re.compile(
    r"production|prod|development|dev|staging|testing|test|local|default|enabled|disabled|debug|info|warning"
    r"|warn|error|utf-?8|.{0,3}|\d{1,5}|(localhost|\d{1,3}(\.\d{1,3}){3})(:\d+)?"
    # An address is plain if it has no login, no query, and nothing in its path that could be a token.
    r"|[a-z][a-z0-9+]*://[\w.-]*(:\d+)?(/([a-z_.-]{0,15}|v?\d{1,2}))*",
    re.IGNORECASE,
)
# A developer's `.env` often has `postgres` or `password` for a password. Masking those would spoil prose.
PLACEHOLDER = re.compile(r"[a-z_-]{1,10}|\$\{?\w+\}?")
PATH = re.compile(r"(~|\.\.?|/[a-z]+)(/[a-z0-9_.-]+)+/?")
URL_LOGIN = re.compile(r"://([^\s/:@]*)(?::(\S{0,500}?))?@(?=[^\s@/]*(?:[/\s]|$))")
# A query, a connection string or a header: `?token=x`, `Password=x;` or `Authorization: Bearer x`.
NAMED_PART = re.compile(
    r"(?:^|[?&;\s])([\w-]+=|\w+-[\w-]+: |Authorization: )(?:Bearer |Basic |Token )?([^\s&;]+)", re.IGNORECASE
)


def among_secrets(secrets: Mapping[str, str]) -> set[str]:
    """Whatever a person has filed as a secret is one, unless it is clearly a plain setting."""
    whole = {value for name, value in secrets.items() if not _is_plain_setting(name, value)}
    return whole | among_settings(secrets)


def among_settings(settings: object, name: str = "") -> set[str]:
    """In an environment, or in decoded JSON, only what is marked as secret is."""
    if isinstance(settings, Mapping):
        return {found for key, item in settings.items() for found in among_settings(item, key)}
    if isinstance(settings, list):
        return {found for item in settings for found in among_settings(item, name)}
    if not isinstance(settings, str):
        return set()
    found = set(_inside(settings))
    return found | {settings, settings.removeprefix("Bearer ")} if _is_marked(name, settings) else found


def among_dotenv(variables: Mapping[str, str]) -> set[str]:
    """Nobody has filed these as secrets, so a value must both be marked as one and look like one."""
    found = among_settings(variables)
    return {value for value in found if not (PLACEHOLDER.fullmatch(value) or PLAIN_VALUE.fullmatch(value))}


def spellings(value: str) -> set[str]:
    """As the value is written, and as programs print it inside JSON and inside an address."""
    return {value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace")}


def _is_marked(name: str, value: str) -> bool:
    words = _words_of(name)
    if not SECRET_NAME.search(words) or _fits_its_name(words, value, DESCRIBED_VALUES):
        return False
    return not (SWITCH.fullmatch(value) or PATH.fullmatch(value))


def _is_plain_setting(name: str, value: str) -> bool:
    if PLAIN_VALUE.fullmatch(value) or SWITCH.fullmatch(value) or PATH.fullmatch(value):
        return True
    return _fits_its_name(_words_of(name), value, DESCRIBED_VALUES | SETTING_VALUES)


def _fits_its_name(words: str, value: str, shapes: dict[str, str]) -> bool:
    last_word = words.rpartition("_")[2]
    shape = next((shape for names, shape in shapes.items() if last_word in names.split()), None)
    return bool(shape and re.fullmatch(shape, value)) and not RANDOM.search(value)


def _inside(value: str) -> Iterator[str]:
    """The credentials that are only a part of a value."""
    for user, password in URL_LOGIN.findall(value):
        if secret := password or (user if len(user) >= KEY_LENGTH else ""):  # a token may stand for the user
            yield from (secret, unquote(secret))
    for name, part in NAMED_PART.findall(value):
        if _is_marked(name.rstrip("=: "), part) or (name.upper() == "PWD=" and ";" in value):
            yield part
    if value.startswith("{"):
        try:
            yield from among_settings(json.loads(value))
        except (ValueError, RecursionError):
            return


def _words_of(name: str) -> str:
    """`apiKey`, `api-key` and `API_KEY` are one name."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).upper()
