"""Installed outside the checkout, it does its main job with the real engine."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.engines import write_script
from tests.support.model_api import ModelApi
from tests.support.user import User

CHECKOUT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")


def run(*command, cwd=None):
    done = subprocess.run([str(word) for word in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def repository(folder):
    """The files that git tracks, as they are now."""
    for name in run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    ).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    run("git", "init", "-q", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-qm",
        "test",
        cwd=folder,
    )
    return folder


@pytest.mark.timeout(300)
@pytest.mark.rule("room-tools")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed(tmp_path, source):
    checkout, environment = repository(tmp_path / "checkout"), tmp_path / "environment"
    lock, python = CHECKOUT / "requirements.lock", environment / "bin" / "python"
    if source == "wheel":
        run(UV, "build", "--wheel", "--out-dir", tmp_path / "dist", checkout)
        run(UV, "venv", "--python", sys.executable, environment)
        run(UV, "pip", "install", "--python", python, "-c", lock, *(tmp_path / "dist").glob("*.whl"))
    else:
        run(sys.executable, "-m", "venv", environment)
        run(python, "-m", "pip", "install", "--no-compile", "-c", lock, f"git+{checkout.as_uri()}")
    shutil.rmtree(checkout)

    members = [{"tool": "mcp__room__members"}, {"say": "@web what do you need?"}]
    write_script(
        tmp_path / "script.json", [{"handle": "api", "steps": members}, {"steps": [{"say": "An endpoint."}]}]
    )
    with ModelApi(tmp_path / "script.json") as model:
        user = User(tmp_path, [str(environment / "bin" / "otagh")], model)
        # Folders of the project that are named as our packages are must not be imported in their place.
        for package in ("runner", "protocol", "otagh"):
            (Path(user.code(f"api/{package}")) / "__init__.py").write_text("raise SystemExit('shadowed')")
        with user.up(user.code("api"), user.code("web")):
            done = user.run("say", "main", "@api ask web what it needs", "--wait")
    assert (done.returncode, done.stderr) == (0, "")
    assert (
        " ".join(done.stdout.split())
        == "@api (authorised) @web what do you need? @web (consultative) An endpoint."
    )
    assert model.was_sent("@web [project web")
