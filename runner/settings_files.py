"""Reading the files in which people and engines keep settings: JSON with comments, and NAME=value lines."""

import io
import re
from pathlib import Path
from typing import Any

import msgspec

from protocol.config import read_text
from protocol.errors import Refusal

Json = dict[str, Any]


def settings_in(path: Path) -> Json:
    """Empty if there is no such file."""
    return parse_settings(read_text(path), str(path)) if path.is_file() else {}


def parse_settings(text: str, source: str) -> Json:
    """JSON as the engines read it: with comments, and commas at the ends of lists."""
    for extra in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[]}])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extra}', r"\1", text, flags=re.DOTALL)
    try:
        return msgspec.json.decode(text.strip() or "{}", type=Json)
    except (msgspec.DecodeError, RecursionError) as error:
        # Going on without them could open a denied file, or reach a provider that the user did not choose.
        raise Refusal(f"{source} is not a JSON object ({error}): correct it") from error


def variables_in(path: Path) -> dict[str, str]:
    """The good lines of a `.env` file. The engines skip its bad lines too."""
    from dotenv.parser import parse_stream

    lines = parse_stream(io.StringIO(read_text(path))) if path.is_file() else ()
    return {line.key: line.value for line in lines if line.key and line.value is not None}
