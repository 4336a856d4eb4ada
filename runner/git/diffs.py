"""Turns two trees into the diff that people read. All of its text is masked here, before it is cut."""

import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from protocol import changes
from protocol.changes import ChangedFile, Changes, Commit, FileStatus, Omission, Trouble
from runner.git.command import Git, readable
from runner.git.trees import ABSENT, TreeEntry

_STATUSES: dict[bytes, FileStatus] = {b"A": "added", b"D": "deleted", b"R": "renamed"}
_IMAGE_ENDINGS = (b".png", b".jpg", b".jpeg", b".gif", b".webp")
# Git treats a file above this threshold as binary, which bounds the time that one file can take.
_COMPARE = ("-c", "core.bigFileThreshold=2m", "diff-tree", "-r", "--find-renames", "-l2000")
_NEXT_FILE = b"\ndiff --git "
# Git heads each group of changes with an earlier line of the file, which it cuts at 80 bytes. The mask would
# not recognise a secret that was cut there, so a heading that comes near that length is left out.
_CUT_HEADING = re.compile(rb"^(@@ [^@\n]+ @@) .{70,}$", re.MULTILINE)


class Secrecy(NamedTuple):
    """What must not leave the runner."""

    mask: Callable[[str], str]
    is_secret: Callable[[bytes], bool]  # judges a path within the workspace

    def masked(self, trouble: Trouble) -> Trouble:
        args = {name: self.mask(arg) if isinstance(arg, str) else arg for name, arg in trouble.args.items()}
        return Trouble(trouble.key, args)


class _Row(NamedTuple):
    letter: bytes
    paths: list[bytes]  # the old and the new one of a renamed file; otherwise one
    old: TreeEntry
    new: TreeEntry


def describe(
    git: Git,
    old_tree: str,
    new_tree: str,
    secrecy: Secrecy,
    unrecorded: dict[bytes, FileStatus],
    edited_by_others: Collection[bytes] = (),
) -> list[ChangedFile]:
    """The changed files, by path. Those in `unrecorded` are listed with the given status and no contents."""
    files = {}
    if old_tree != new_tree:
        fields = iter(git.paths(*_COMPARE, "-z", "--raw", "--numstat", old_tree, new_tree))
        rows, counts = _parse_listing(fields)
        sections = _sections(git.stream(*_COMPARE, "--patch", old_tree, new_tree))
        text_budget, images = changes.MAX_PATCHES, []
        for row, count in zip(rows, counts, strict=True):
            # Git writes a file that became a link, or the reverse, as a deletion and an addition.
            parts = (
                list(itertools.islice(sections, 2 if row.letter == b"T" else 1)) if text_budget > 0 else []
            )
            file = files[row.paths[-1]] = _listed(row.paths, _STATUSES.get(row.letter, "modified"), secrecy)
            if any(map(secrecy.is_secret, row.paths)):
                file.omitted = "secret"
            elif not unrecorded.keys().isdisjoint(row.paths):
                file.omitted = "unrecorded"
            elif not count:
                file.omitted = "binary"
                images += [(file, row)] if row.paths[-1].lower().endswith(_IMAGE_ENDINGS) else []
            else:
                file.added, file.removed = count
                patch = b"".join(parts)
                if 0 < len(patch) <= changes.MAX_PATCH:
                    file.patch = secrecy.mask(_CUT_HEADING.sub(rb"\1", patch).decode(errors="replace"))
                    text_budget -= len(patch)
                else:
                    file.omitted = "long"
        _attach_images(git, images)
    for path, status in unrecorded.items():
        omission: Omission = "secret" if secrecy.is_secret(path) else "unrecorded"
        file = files.setdefault(path, _listed([path], status, secrecy))
        file.status, file.omitted = file.status if file.old_path else status, omission
    for path in files.keys() & edited_by_others:
        files[path].edited_by_others = True
    return [files[path] for path in sorted(files)]


def summarise(files: list[ChangedFile], commits: list[Commit]) -> Changes:
    return Changes(
        len(files), sum(file.added for file in files), sum(file.removed for file in files), commits
    )


def list_commits(git: Git, revisions: Iterable[str], secrecy: Secrecy, *options: str) -> list[Commit]:
    """The newest of these commits, oldest first."""
    log = ("log", "-z", "--reverse", f"--max-count={changes.MAX_COMMITS}", "--format=%H %s", *options)
    lines = git.paths(
        *log, "--ignore-missing", "--stdin", input="".join(f"{each}\n" for each in revisions).encode()
    )
    pairs = (readable(line).partition(" ") for line in lines)
    return [Commit(id, secrecy.mask(subject)[:200]) for id, _, subject in pairs]


def _listed(paths: list[bytes], status: FileStatus, secrecy: Secrecy) -> ChangedFile:
    names = [secrecy.mask(readable(path)) for path in paths]
    return ChangedFile(names[-1], status, names[0] if len(names) > 1 else None)


def _parse_listing(fields: Iterator[bytes]) -> tuple[list[_Row], list[tuple[int, int] | None]]:
    """Git gives all raw rows, and then the lines added and removed for each. A binary file has no count."""
    rows, counts = [], list[tuple[int, int] | None]()
    for field in fields:
        if field.startswith(b":"):
            old_mode, new_mode, old_id, new_id, score = field[1:].split()
            paths = list(itertools.islice(fields, 2 if score.startswith(b"R") else 1))
            rows.append(_Row(score[:1], paths, TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)))
        else:
            added, removed, path = field.split(b"\t", 2)
            counts.append(None if added == b"-" else (int(added), int(removed)))
            if not path:  # the two paths of a rename follow
                next(fields), next(fields)
    return rows, counts


def _sections(portions: Iterator[bytes]) -> Iterator[bytes]:
    """Each file's part of a patch. No line of contents can pass for a header, since git prefixes them all."""
    pending = bytearray()
    for portion in portions:
        searched = max(0, len(pending) - len(_NEXT_FILE))
        pending += portion
        while (end := pending.find(_NEXT_FILE, searched)) >= 0:
            yield bytes(pending[: end + 1])
            del pending[: end + 1]
            searched = 0
    yield bytes(pending)


def _attach_images(git: Git, images: list[tuple[ChangedFile, _Row]]) -> None:
    ids = [entry.id for _, row in images for entry in (row.old, row.new) if entry.mode != ABSENT]
    if not ids:
        return
    listing = git("cat-file", "--batch-check", input=b"\n".join(ids))
    budget, contents = changes.MAX_IMAGES, {}
    for id, size in re.findall(rb"(\w+) blob (\d+)", listing)[:200]:
        if int(size) <= min(budget, changes.MAX_IMAGE):
            contents[id] = git("cat-file", "blob", id)
            budget -= int(size)
    for file, row in images:
        file.old_image, file.new_image = contents.get(row.old.id), contents.get(row.new.id)
