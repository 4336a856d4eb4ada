import pytest

from runner.boundary import Boundary

pytestmark = pytest.mark.rule("consultative", "secret-files")


@pytest.fixture
def boundary(tmp_path):
    folder = tmp_path / "home/demo/secrets-app"
    (folder / "src/deep").mkdir(parents=True)
    links = {"out": tmp_path, "harmless": ".env", "code": "src", "down": "src/deep", "loop": "loop"}
    for name, target in links.items():
        (folder / name).symlink_to(target)
    hidden = [tmp_path / "home", folder / "code/vault.txt", folder / ".otagh"]
    return Boundary(folder, folder / ".otagh/files/main", hidden, ["*.sqlite", "./private/", "conf/prod*"])


@pytest.mark.parametrize(
    "path",
    [
        ".",
        "main.py",
        "src/environment.py",
        "code/a.py",
        ".gitignore",
        "src/../README",
        ".otagh/files/main/1-a",
        "فایل",
    ],
)
def test_readable(boundary, path):
    assert boundary.refusal(path) is None
    assert boundary.refusal(str(boundary.folder / path)) is None


@pytest.mark.parametrize(
    "path",
    [
        *(".env", "a/.ENV", ".env.local", "prod.env", "Secrets.yml", "secrets/a/b", "my_credentials.json"),
        *("tls.pem", "id_rsa", ".ssh", ".git/config", "harmless", "src/vault.txt", "code/vault.txt"),
        *("db.sqlite", "a/private/b", "conf/prod.yml", ".otagh/db", ".otagh/files/main2/1-a"),
        *("..", "../secrets-app2/a", "/etc/passwd", "out/a", "out/../a", "down/../../a", "down/../vault.txt"),
        *(".otagh/files/main/../other/1", "~/a", "a\0b", " /etc/passwd", ".env ", "\ud800", "a/" * 5000),
    ],
    ids=lambda path: ascii(path[:30]),
)
def test_unreadable(boundary, path):
    assert boundary.refusal(path)


def test_a_loop_of_links_is_no_error(boundary):
    assert boundary.refusal("loop/../out/a")
