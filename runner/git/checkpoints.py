"""Checkpoints of one workspace, kept in a shadow repository that shares nothing with the user's."""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from protocol.changes import Hindered
from protocol.home import write_private
from runner.git.command import Git, isolated, make_git_dir
from runner.git.fingerprint import Fingerprint, Signature, signature
from runner.git.repository import Repository
from runner.git.trees import TreeEntry, parents_of, record_files, set_entries

MAX_FILE = 10 << 20  # bytes; a larger file is left out of checkpoints
MAX_NEW_FILES = 200_000  # that one checkpoint adds
MAX_NEW_BYTES = 2 << 30
RECOUNT_AFTER = 600.0  # seconds
MAX_FINGERPRINT = 3000  # paths; for a larger workspace it is quicker to ask git what has changed

# A checkpoint holds each file's exact bytes, whatever the project's .gitattributes ask for.
_ATTRIBUTES = "-text -filter -ident -working-tree-encoding !eol !diff !merge"
_CONFIG = "compression = 1\nprotectNTFS = false\nlogAllRefUpdates = false\n[index]\nversion = 4"
_INTO_ONE_PACK = ("-c", "core.bigFileThreshold=1")
_STATUS = ("status", "--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
_DIFFERS_FROM_INDEX = re.compile(rb"\0.([^ ]) ([^\0]+)")
_SEED = b".otagh-seed"


class Checkpoint(Struct, frozen=True):
    tree: str
    ignored: frozenset[bytes]  # files and whole folders that exist, but that git ignores
    skipped: dict[bytes, Signature]  # files that are too large, or cannot be read
    head: str | None  # of the user's repository
    reflog_size: int

    def ignores(self, path: bytes) -> bool:
        return path in self.ignored or not self.ignored.isdisjoint(parents_of(path))

    def leaves_out(self, path: bytes) -> bool:
        return path in self.skipped or self.ignores(path)


class Shadow:
    """The shadow repository of one folder. Only one thread at a time may use it."""

    def __init__(self, folder: Path, git_dir: Path, otagh_home: Path) -> None:
        self.folder, self.git_dir = folder, git_dir
        self.git = isolated(folder, git_dir)
        self._otagh_home = otagh_home
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forget all that is held in memory."""
        self.repository: Repository | None = None
        self.latest: Checkpoint | None = None
        self._latest_began = 0
        self._too_many_until = 0.0
        self._fingerprint: Fingerprint | None = None
        self._repository_fingerprint: Fingerprint | None = None
        self._too_large_to_fingerprint = False
        self._whole_tree = self._tree_at_head = ""
        self._ignore_rules: object = None
        self._tracked_though_ignored: set[bytes] = set()
        self._private_modes: dict[bytes, int] | None = None

    def unchanged(self, max_paths: int = MAX_FINGERPRINT) -> Checkpoint | None:
        """The latest checkpoint, if a look at no more than `max_paths` shows that it is still true."""
        known = self._fingerprint
        return self.latest if known and len(known) <= max_paths and known.still_holds() else None

    def checkpoint(self) -> Checkpoint:
        if latest := self.unchanged():
            return latest
        if Path.home().resolve().is_relative_to(self.folder):
            raise Hindered("whole-home")
        if time.monotonic() < self._too_many_until:
            raise self._too_many_files()
        self._fingerprint, began = None, time.time_ns()
        if not (self._repository_fingerprint and self._repository_fingerprint.still_holds()):
            self.repository, self._repository_fingerprint = Repository.find(self.folder), None
        # Git gives up on a file that changes while it is read, and a full disk or a power cut can damage the
        # index. So there is a second try, and then a third that begins with an empty index.
        for tries_left in (2, 1, 0):
            try:
                self.latest, self._latest_began = self._take(), began
                break
            except BaseException as error:
                self.latest, self._ignore_rules = None, None
                if not (tries_left and isinstance(error, Hindered) and error.trouble.key == "git-failed"):
                    raise
                if tries_left == 1:
                    for name in ("index", "HEAD"):
                        (self.git_dir / name).unlink(missing_ok=True)
        assert self.latest
        return self.latest

    def prepare_next(self) -> None:
        """Do now, while no turn waits, what makes the next checkpoint quick."""
        if not self.latest or self._fingerprint:
            return
        if self._whole_tree != self._tree_at_head:
            # `git status` also lists how the index differs from HEAD, which is slow if that is much.
            commit = self.git("commit-tree", "-m", "checkpoint", self._whole_tree)
            write_private(self.git_dir / "HEAD", commit)
            self._tree_at_head = self._whole_tree
        telltales = self.repository.telltales if self.repository else []
        self._repository_fingerprint = self.repository.fingerprint() if self.repository else None
        if not self._too_large_to_fingerprint and (paths := self._walk(self.latest)):
            self._fingerprint = Fingerprint([*telltales, *paths], self._latest_began)

    def keep_only(self, trees: set[str]) -> None:
        """Delete every object that belongs neither to these trees nor to the files as they were last seen."""
        refs = "".join(f"{tree} refs/kept/{tree}\n" for tree in sorted(trees))
        write_private(self.git_dir / "packed-refs", refs.encode())
        write_private(self.git_dir / "HEAD", b"ref: refs/heads/none\n")
        self.start_afresh()
        self.git("repack", "-a", "-d", "-q", "-n", "--window=0", "--no-write-bitmap-index")
        self.git("prune", "--expire=now")

    @property
    def private_modes(self) -> dict[bytes, int]:
        """Git keeps no permissions, so those of files that others may not read are remembered here."""
        if self._private_modes is None:
            self._private_modes = {}
            with suppress(FileNotFoundError):
                self._private_modes = msgspec.msgpack.decode((self.git_dir / "modes").read_bytes())
        return self._private_modes

    # Taking a checkpoint. Git works from the root of the user's repository, so that the ignore files above
    # the folder count too. The paths in the index therefore begin with the folder's prefix.

    @property
    def prefix(self) -> bytes:
        return self.repository.prefix if self.repository else b""

    def _take(self) -> Checkpoint:
        repository, prefix = self.repository, self.prefix
        git = self._open_index()
        changed, ignored = self._scan(git)
        if self._follow_ignore_rules(git, changed, ignored):
            changed, ignored = self._scan(git)
        changed |= self._tracked_though_ignored & ignored
        ignored -= changed
        skipped = self._record(git, changed)
        if self.latest and changed <= skipped.keys() & {prefix + path for path in self.latest.skipped}:
            tree = self.latest.tree
        else:
            tree = self._whole_tree = git.text("write-tree")
            if prefix and git("ls-tree", tree):
                tree = git.text("write-tree", b"--prefix=" + prefix)
        reflog = repository and signature(repository.reflog)
        return Checkpoint(
            tree,
            frozenset(path.removeprefix(prefix).rstrip(b"/") for path in ignored),
            {path.removeprefix(prefix): found for path, found in skipped.items()},
            repository.head if repository else None,
            reflog[2] if reflog else 0,
        )

    def _open_index(self) -> Git:
        repository, git_dir = self.repository, self.git_dir
        if not (git_dir / "HEAD").exists():
            write_private(git_dir / "folder", os.fsencode(self.folder))
            make_git_dir(git_dir, repository.object_format if repository else "sha1", _CONFIG, _ATTRIBUTES)
            self.latest, self._tree_at_head = None, ""
        (git_dir / "index.lock").unlink(missing_ok=True)  # left by a runner that was killed
        if _replace_if_different(git_dir / "prefix", self.prefix):
            (git_dir / "index").unlink(missing_ok=True)
            self.latest = None
        _replace_if_different(git_dir / "info" / "exclude", repository.excludes() if repository else b"")
        return isolated(repository.root if repository else self.folder, git_dir).using(GIT_OPTIONAL_LOCKS="1")

    def _scan(self, git: Git) -> tuple[set[bytes], set[bytes]]:
        """The paths that differ from the index, and those that are ignored."""
        own_home = os.fsencode(os.path.relpath(self._otagh_home, git.folder)) + b"/"
        entered: set[bytes] = set()
        while True:
            output = b"\0" + git(*_STATUS, "--", self.prefix or b".")
            if output.count(b"\0?? ") > MAX_NEW_FILES:
                raise self._too_many_files()
            changed, ignored = set[bytes](), set[bytes]()
            for line in _DIFFERS_FROM_INDEX.finditer(output):
                state, path = line.groups()
                if path.startswith(own_home):
                    ignored.add(own_home)
                else:
                    (ignored if state == b"!" else changed).add(path)
            # Git lists a nested repository as one folder, unless the index holds some file inside it.
            folders = {path for path in changed if path.endswith(b"/")}
            if not (nested := {path for path in folders - entered if not _is_reserved(path)}):
                return changed - folders, ignored
            placeholder = TreeEntry(b"100644", git("hash-object", "-w", "--stdin").strip())
            set_entries(git, {path + _SEED: placeholder for path in nested})
            entered |= nested

    def _follow_ignore_rules(self, git: Git, changed: set[bytes], ignored: set[bytes]) -> bool:
        """Make the index leave out exactly what the user's git would. Returns whether that changed it."""
        repository = self.repository
        ignore_files = sorted(path for path in changed | ignored if path.endswith(b".gitignore"))
        sources = [git.folder / os.fsdecode(path) for path in ignore_files]
        if repository:
            sources += [
                repository.git_dir / "index",
                *repository.exclude_files,
                *repository.ignore_files_above,
            ]
        rules = [(source, signature(source)) for source in sources]
        if rules == self._ignore_rules:
            return False
        self._ignore_rules = rules
        listing = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        tracked = set()
        if repository:
            with repository.borrowed() as borrowed:
                tracked = set(borrowed.with_their_index.paths(*listing))
        self._tracked_though_ignored = tracked = {path for path in tracked if path.startswith(self.prefix)}
        held = set(git.paths(*listing))
        unwanted = [path for path in held - tracked if not path.endswith(_SEED)]
        record_files(git, [], unwanted)
        if not (unwanted or tracked - held):
            return False
        self._record(git, tracked - held)
        self.latest = None
        return True

    def _record(self, git: Git, paths: set[bytes]) -> dict[bytes, Signature]:
        """Store these files. Returns those that had to be skipped."""
        root = os.fsencode(git.folder) + b"/"
        present, absent, skipped, modes, total = [], [], {}, {}, 0
        for path in sorted(paths):
            facts = file_facts(root, path)
            if not facts:
                absent.append(path)
            elif facts.st_size > MAX_FILE or _is_reserved(path) or not _can_read(root + path, facts):
                absent.append(path)
                skipped[path] = signature(root + path)
            else:
                present.append(path)
                modes[path.removeprefix(self.prefix)] = facts.st_mode
                total += facts.st_size
        if total > MAX_NEW_BYTES:
            raise self._too_many_files()
        record_files(git, present, absent, *(_INTO_ONE_PACK if len(present) > 100 else ()))
        self._note_modes(modes)
        return skipped

    def _too_many_files(self) -> Hindered:
        """Finding this out takes long, so the turns of the next minutes do not wait for it again."""
        if time.monotonic() >= self._too_many_until:
            self._too_many_until = time.monotonic() + RECOUNT_AFTER
        return Hindered("too-many-files", files=MAX_NEW_FILES, size=MAX_NEW_BYTES >> 30)

    def _note_modes(self, modes: dict[bytes, int]) -> None:
        known = self.private_modes
        noted = {path: mode for path, mode in known.items() if path not in modes}
        noted |= {path: stat.S_IMODE(mode) for path, mode in modes.items() if not mode & stat.S_IROTH}
        if noted != known:
            write_private(self.git_dir / "modes", msgspec.msgpack.encode(noted))
            self._private_modes = noted

    def _walk(self, checkpoint: Checkpoint) -> list[bytes] | None:
        """Every folder and file that is not ignored, and every ignore file. None if they are too many."""
        root = os.fsencode(self.folder) + b"/"
        paths, modes = [root], {}
        for path, entry in _entries(root, checkpoint.ignored):
            paths.append(entry.path)
            if entry.is_file(follow_symlinks=False):
                modes[path] = entry.stat(follow_symlinks=False).st_mode
            if len(paths) > MAX_FINGERPRINT:
                self._too_large_to_fingerprint = True
                return None
        self._note_modes(modes)  # git does not report a file of which only the permissions have changed
        return paths


def file_facts(root: bytes, path: bytes) -> os.stat_result | None:
    """None unless git would see a file or a link here. It sees none beyond a link to a folder."""
    try:
        facts = os.lstat(root + path)
    except OSError:
        return None
    if not (stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode)):
        return None
    return None if any(os.path.islink(root + parent) for parent in parents_of(path)) else facts  # noqa: PTH114


def _entries(root: bytes, ignored: frozenset[bytes]) -> Iterator[tuple[bytes, "os.DirEntry[bytes]"]]:
    folders = [b""]
    while folders:
        folder = folders.pop()
        with suppress(PermissionError), os.scandir(root + folder) as entries:
            for entry in entries:
                path = folder + entry.name
                if entry.name == b".gitignore" or not (entry.name == b".git" or path in ignored):
                    yield path, entry
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(path + b"/")


def _can_read(path: bytes, facts: os.stat_result) -> bool:
    return stat.S_ISLNK(facts.st_mode) or os.access(path, os.R_OK)


def _is_reserved(path: bytes) -> bool:
    """Git refuses to store a path with a part such as `.GIT`."""
    return b"/.git/" in b"/%s/" % path.lower()


def _replace_if_different(file: Path, content: bytes) -> bool:
    if (file.read_bytes() if file.exists() else b"") == content:
        return False
    file.write_bytes(content)
    return True
