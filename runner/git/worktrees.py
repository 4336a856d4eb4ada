"""A member's own checkout of its project's repository, on a branch of its own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from protocol.changes import ChangedFile, Hindered, WorktreeStatus
from runner.git.checkpoints import file_facts
from runner.git.command import Git, readable
from runner.git.diffs import Secrecy, describe, list_commits, summarise
from runner.git.lfs import untouched_lfs_files
from runner.git.repository import UNFINISHED, Borrowed, Repository
from runner.git.trees import parents_of, record_files

MAX_UNCOMMITTED_FILE = 100 << 20  # bytes

_STATUS = ("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules")


class Work(NamedTuple):
    """All that a worktree holds, committed or not."""

    tree: str
    uncommitted: list[bytes]
    left_out: list[bytes]  # nested repositories and very large files, which the tree does not hold


class GitWorktree:
    def __init__(self, project_folder: Path, root: Path, branch: str, copied: list[str]) -> None:
        """`copied` are glob patterns of files that git does not track, but that the project needs to run."""
        self.project_folder, self.root, self.branch = project_folder, root, branch
        self._copied = copied
        top = next(
            (each for each in (project_folder, *project_folder.parents) if (each / ".git").exists()), None
        )
        # Where the member works: the project may be only one folder of its repository.
        self.folder = root / project_folder.relative_to(top or project_folder)
        self._ref = f"refs/heads/{branch}"
        self._being_made = root.with_name(f".{root.name}.being-made")
        self.set_up_marker = root.with_name(f".{root.name}.set-up")  # holds the command that succeeded

    @property
    def exists(self) -> bool:
        return (self.root / ".git").exists() and not self._being_made.exists()

    def is_sound(self) -> bool:
        try:
            return self.exists and bool(self.checkout(self.project()))
        except Hindered:
            return False

    def project(self) -> Repository:
        if not (repository := Repository.find(self.project_folder)):
            raise Hindered("no-repository")
        if not repository.head:
            raise Hindered("no-first-commit")
        return repository

    def checkout(self, project: Repository) -> Repository:
        found = Repository.find(self.root)
        if not (found and found.head and (found.root, found.common_dir) == (self.root, project.common_dir)):
            raise Hindered("worktree-damaged", path=str(self.root))
        return found

    def make(self, project: Repository) -> None:
        """A branch that exists already is used as it is, since it may hold work that was never merged."""
        assert project.head
        if self._being_made.exists():
            shutil.rmtree(self.root, ignore_errors=True)
        elif self.root.exists() and any(self.root.iterdir()):
            raise Hindered("worktree-damaged", path=str(self.root))
        self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._being_made.touch()
        self.set_up_marker.unlink(missing_ok=True)
        self._unregister(project)
        if not project.refs.attempt("rev-parse", "-q", "--verify", self._ref)[0]:
            project.refs("update-ref", self._ref, project.head, "")
        # Locked, because `git worktree prune` would drop it in a turn whose fence hides it.
        project.refs("worktree", "add", "-q", "--no-checkout", "--lock", self.root, self.branch)
        with self.checkout(project).borrowed() as borrowed:
            borrowed.with_their_index("read-tree", "--reset", "-u", "HEAD")
        self._copy_files()
        self._being_made.unlink()

    def incomplete_parts(self, project: Repository) -> list[str]:
        """What a new worktree lacks, since filling it in would run the repository's programs."""
        attributes = self.root / ".gitattributes"
        text = attributes.read_text(errors="replace") if attributes.is_file() else ""
        filters = [name for name in project.filters if f"filter={name}" in text]
        return ["submodules"] * (self.root / ".gitmodules").exists() + filters

    def work(self, project: Repository, checkout: Repository, borrowed: Borrowed) -> Work:
        git, root = borrowed.git, os.fsencode(self.root) + b"/"
        with suppress(FileNotFoundError):
            shutil.copy2(checkout.git_dir / "index", borrowed.scratch / "index")
        copies = {project.prefix + os.fsencode(path) for path in self._files_to_copy()}
        present, absent, left_out = list[bytes](), list[bytes](), list[bytes]()
        status = git.paths(*_STATUS)
        untouched = untouched_lfs_files(git, [line[3:] for line in status if line[1:2] == b"M"])
        for line in status:
            if (path := line[3:]) in untouched:
                continue
            if line.startswith(b"??") and not copies.isdisjoint([path, *parents_of(path)]):
                continue
            facts = file_facts(root, path)
            if path.endswith(b"/") or (facts and facts.st_size > MAX_UNCOMMITTED_FILE):
                left_out.append(path)
            elif line[1:2] != b" ":
                (present if facts else absent).append(path)
        record_files(git, present, absent)
        return Work(git.text("write-tree"), present, left_out)

    def report(self, secrecy: Secrecy) -> tuple[WorktreeStatus, list[ChangedFile]]:
        """How the worktree stands to the project's checkout, and its whole diff since they parted."""
        project = self.project()
        checkout, is_secret = self.checkout(project), secrecy.is_secret
        secrecy = secrecy._replace(is_secret=lambda path: is_secret(path.removeprefix(project.prefix)))
        with checkout.borrowed() as borrowed:
            git, work = borrowed.git, self.work(project, checkout, borrowed)
            both = f"{project.head}...{checkout.head}"
            behind, ahead = map(int, git("rev-list", "--left-right", "--count", both).split())
            base = git.text("rev-parse", f"{fork_point(git, project, checkout)}^{{tree}}")
            files = describe(git, base, work.tree, secrecy, dict.fromkeys(work.left_out, "added"))
            commits = list_commits(git, [f"{project.head}..{checkout.head}"], secrecy)
        branch, base_name = secrecy.mask(checkout.name), secrecy.mask(project.name)
        version = f"{base[:12]}..{work.tree[:12]}"
        return WorktreeStatus(branch, base_name, ahead, behind, summarise(files, commits), version), files

    def discard(self) -> None:
        """Make it a copy of the project's last commit. The folder stays, since an engine may be in it."""
        project = self.project()
        assert project.head
        checkout = self.checkout(project)
        for name in UNFINISHED:
            shutil.rmtree(checkout.git_dir / name, ignore_errors=True)
            (checkout.git_dir / name).unlink(missing_ok=True)
        with checkout.borrowed() as borrowed:
            borrowed.with_their_index("read-tree", "--reset", "-u", project.head)
            borrowed.with_their_index("clean", "-ffdq")
        checkout.refs("symbolic-ref", "HEAD", self._ref)
        checkout.refs("update-ref", "-m", "otagh: discard", self._ref, project.head)
        self._copy_files()
        self.set_up_marker.unlink(missing_ok=True)

    def remove(self, even_unmerged: bool) -> None:
        """Remove the folder. The branch goes too if it is merged, or if the person has asked for that."""
        shutil.rmtree(self.root, ignore_errors=True)
        self.set_up_marker.unlink(missing_ok=True)
        if project := Repository.find(self.project_folder):
            self._unregister(project)
            is_merged = ("merge-base", "--is-ancestor", self._ref, "HEAD")
            if even_unmerged or project.refs.attempt(*is_merged, allowed=(0, 1, 128))[0]:
                # This refuses a branch that the user has checked out, which is then left alone.
                project.refs.attempt("branch", "-q", "-D", self.branch)

    def _unregister(self, project: Repository) -> None:
        """Only for a worktree whose folder is gone. It does no harm if git does not know of it."""
        project.refs.attempt("worktree", "remove", "--force", "--force", self.root, allowed=(0, 128))

    def _files_to_copy(self) -> list[Path]:
        folder = self.project_folder
        found = (path for pattern in self._copied for path in folder.glob(pattern))
        return [path.relative_to(folder) for path in found if path.parent.resolve().is_relative_to(folder)]

    def _copy_files(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for path in self._files_to_copy():
            source, target = self.project_folder / path, self.folder / path
            if os.path.lexists(target) or not target.resolve().is_relative_to(self.root):
                continue
            target.parent.mkdir(parents=True, exist_ok=True)
            # A link is not followed, since the runner can read what the fence hides from a turn.
            if source.is_symlink():
                target.symlink_to(os.path.realpath(source))
            elif source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target)


def fork_point(git: Git, project: Repository, checkout: Repository) -> str:
    assert project.head
    assert checkout.head
    related, commit = git.attempt("merge-base", project.head, checkout.head)
    if not related:
        raise Hindered("unrelated-history")
    return readable(commit).strip()
