"""Which projects share a workspace, in which only one authorised turn may run at a time."""

from collections.abc import Collection
from pathlib import PurePosixPath

from actors.records import Project


def workspaces_of(projects: Collection[Project]) -> dict[str, str]:
    """Each project's workspace, which is named after the outermost project whose folder holds it.

    Runners report real paths, with links resolved, so the same folder always has the same path.
    """
    project_in_folder: dict[tuple[str | None, PurePosixPath], str] = {}
    for project in sorted(projects, key=lambda project: project.name):
        if project.path:
            project_in_folder.setdefault((project.runner, PurePosixPath(project.path)), project.name)

    def workspace_of(project: Project) -> str:
        folder = PurePosixPath(project.path)
        outermost_first = ((project.runner, each) for each in (*reversed(folder.parents), folder))
        return next(filter(None, map(project_in_folder.get, outermost_first)), project.name)

    return {project.name: workspace_of(project) for project in projects}
