import sys

from runner.engines.scripted.engine import VERSION, ScriptedEngine


def read_flags(words: list[str]) -> dict[str, str]:
    """Each flag with its first value. Claude Code has many that mean nothing here."""
    flags = {}
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
            flags[name] = value or following
    return flags


flags = read_flags(sys.argv[1:] or [""])
if "version" in flags:
    print(f"{VERSION} (scripted)")
elif "input-format" in flags:
    ScriptedEngine(flags).serve()
