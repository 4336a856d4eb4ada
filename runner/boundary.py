"""What a consultative turn may read, whichever engine runs it."""

import os
from collections.abc import Iterable
from pathlib import Path

from protocol.errors import Refusal
from runner.ignored import GitView
from runner.patterns import at_any_depth, matcher, with_links_resolved

# Each matches a file or folder at any depth, whatever the case. No such list is complete.
SECRET_PATTERNS = (
    *(".env", ".env.*", ".env-*", ".env_*", "*.env", ".envrc", ".dev.vars"),
    *("secrets*", ".secrets*", "*.secret", "*.secrets", "*credential*"),
    *("*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *("id_rsa*", "id_dsa*", "id_ecdsa*", "id_ed25519*", "service-account*.json"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".kube", "kubeconfig", ".docker", ".git"),
    *(".netrc", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token", ".*_history"),
    *("pip.conf", "postactivate"),
    *("*.tfstate", "*.tfstate.*", "*.tfvars", "*.tfvars.json"),
    *(".mcp.json", ".claude.json", "settings.local.json", "opencode.json", "opencode.jsonc", ".gemini"),
)
SECRET_NAMES = matcher(SECRET_PATTERNS)
# These look like secret files, but one that git tracks only shows which settings there are.
EXAMPLES = (".env.example", ".env.sample", ".env.template", ".env.dist", "example.env", "sample.env")
# Git ignores these, but they hold other people's published code, which a turn may need to read.
DEPENDENCIES = frozenset(
    {"node_modules", "bower_components", "vendor", "Pods", ".venv", "venv", "site-packages", "dist-packages"}
)
NOTICE = (
    "Files that git ignores, and files that may hold secrets, are hidden from you in this turn: they are "
    "neither listed nor searched. So never report that a file or a setting is absent; "
    "say that you cannot see it."
)
SECRET = "it may hold secrets"
NOT_PLAIN = "that is not a plain path"


class Boundary:
    def __init__(self, folder: Path, files: Path, hidden: Iterable[Path], globs: Iterable[str]) -> None:
        """`globs` name more secret files, and have no braces or `~` left in them."""
        self.folder = _real(folder)
        self.files = _real(files)
        # A hidden folder that holds the project hides all but the project, which is out of reach anyway.
        self.hidden = [path for path in map(_real, hidden) if path.is_relative_to(self.folder)]
        self._inside, self._inside_files = _as_folder(self.folder), _as_folder(self.files)
        self._inside_hidden = tuple(map(_as_folder, self.hidden))
        # A glob that begins with / may be absolute, or start at the project as in .gitignore: both count.
        globs = list(globs)
        absolute = [at_any_depth(with_links_resolved(glob)) for glob in globs if glob.startswith("/")]
        within = [f"/{glob}".removeprefix(self._inside) for glob in absolute]
        self.added_patterns = list(dict.fromkeys(map(at_any_depth, [*globs, *within])))
        self._added = matcher(self.added_patterns)
        self._absolute = matcher(absolute, before="/")

    def refusal(self, path: str, git: GitView | None = None) -> str | None:
        """Why this path, absolute or relative to the folder, may not be read; None if it may. It runs git."""
        if refusal := self.refusal_by_name(path):
            return refusal
        git = git or GitView(self.folder)
        try:
            refusals = (self._ask_git(str(real), git) for real in set(map(_real, self._readings(path))))
            return next(filter(None, refusals), None)
        except Refusal as failure:
            return str(failure)
        except OSError as error:
            return f"it could not be examined ({error.strerror})"

    def refusal_by_name(self, path: str) -> str | None:
        """The part of `refusal` that needs no git."""
        if "\0" in path or len(path) > 4096 or path != path.strip() or path.startswith("~"):
            return NOT_PLAIN
        asked, tidied = self._readings(path)
        if tidied.is_relative_to(self.folder) and (refusal := self._judge(str(tidied))):
            return refusal
        try:
            return self._judge(str(_real(asked))) or self._judge(str(_real(tidied)))
        except UnicodeError:
            return NOT_PLAIN

    def names_secret(self, relative_path: str) -> bool:
        """Judged by the name alone, for a file that may no longer exist."""
        return self._judge(self._inside + relative_path) == SECRET

    def allows(self, entry: os.DirEntry[str], git: GitView) -> bool:
        """For an entry of a folder that was opened by its real path. It is quick enough for a large tree."""
        if entry.is_symlink():
            return not self.refusal(entry.path, git)
        return not (self._judge(entry.path) or self._ask_git(entry.path, git))

    def _readings(self, path: str) -> tuple[Path, Path]:
        """An engine may drop `..` before it follows links, or after: both readings must be allowed."""
        return self.folder / path, Path(os.path.normpath(self.folder / path))

    def _judge(self, path: str) -> str | None:
        place = _as_folder(path)
        if place.startswith(self._inside_files):
            return None
        if not place.startswith(self._inside):
            return "it is outside the working folder and this room's files"
        relative = place[len(self._inside) - 1 :]
        if (
            place.startswith(self._inside_hidden)
            or self._added.match(relative)
            or self._absolute.match(place)
        ):
            return SECRET
        parent, _, name = relative[:-1].rpartition("/")
        return SECRET if SECRET_NAMES.match(f"{parent}/" if name in EXAMPLES else relative) else None

    def _ask_git(self, real_path: str, git: GitView) -> str | None:
        relative = real_path[len(self._inside) :]
        if _as_folder(real_path).startswith(self._inside_files) or not relative:
            return None
        *folders, name = relative.split("/")
        if name in EXAMPLES and not git.tracks(relative):
            return SECRET
        if DEPENDENCIES.isdisjoint(folders) and git.ignores(relative) and _is_worth_hiding(Path(real_path)):
            return "git ignores it, so it may hold secrets"
        return None


def _is_worth_hiding(path: Path) -> bool:
    """Git lists no missing file, pipe or empty folder, and to call them ignored would mislead."""
    if path.is_dir():
        return path.name not in DEPENDENCIES and (not os.access(path, os.R_OK) or any(path.iterdir()))
    return path.is_file()


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # unlike Path.resolve, it does not raise on a loop of links


def _as_folder(path: Path | str) -> str:
    return f"{str(path).rstrip('/')}/"
