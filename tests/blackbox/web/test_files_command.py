"""`weft files`."""

import pytest

from support.http1 import request
from support.weft import run_weft


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site/docs").mkdir(parents=True)
    (tmp_path / "site/index.html").write_text("home")
    (tmp_path / "site/docs/a.txt").write_text("text")
    return tmp_path / "site"


def test_a_folder_is_served(launch, site):
    weft = launch.command("files", ".", cwd=site)
    assert [weft.ask(request(f"GET {path}")).body for path in ("/", "/docs/a.txt")] == [
        b"home", b"text"]
    assert weft.ask(request("GET /missing")).status == 404
    assert b"a.txt" not in weft.ask(request("GET /docs/")).body


def test_spa_falls_back_to_the_index(launch, site):
    assert launch.command("files", site, "--spa").ask(request("GET /users/1")).body == b"home"


def test_listing(launch, site):
    assert b"a.txt" in launch.command("files", site, "--listing").ask(request("GET /docs/")).body


@pytest.mark.parametrize("name", ["missing", "index.html"])
def test_what_is_no_folder_is_refused(site, name):
    result = run_weft("files", site / name)
    assert result.returncode == 2 and f'cannot serve "{site / name}"' in result.stderr
