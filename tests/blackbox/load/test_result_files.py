"""A result is written whole or not at all, replaces no input, and outlives a failed write."""

import json
import os
import re
import resource

import pytest

from support.upstream import replies
from support.weft import run_weft


@pytest.fixture
def server(upstream):
    return upstream(replies())


@pytest.fixture
def load(server, tmp_path):
    def run(*words, room=resource.RLIM_INFINITY):
        return run_weft("load", "-n3", "-c1", server.url, *words, cwd=tmp_path,
                        env={"TMPDIR": str(tmp_path)},
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    return run


@pytest.mark.parametrize("flag", ["--json", "--html", "--hlog"])
@pytest.mark.parametrize("path", ["missing/result", ".", "missing/", "x" * 300], ids=range(4))
def test_a_path_that_cannot_be_written_is_refused_before_the_run(load, server, flag, path):
    done = load(flag, path)
    assert done.returncode == 2 and f"{flag}: cannot write" in done.stderr
    assert not server.requests


def test_a_disk_with_no_room_is_found_before_the_run(load, server, tmp_path):
    assert load("--json", "result", room=0).returncode == 2
    assert not server.requests and not os.listdir(tmp_path)


@pytest.mark.parametrize("path", ["w.yaml", "./rows.csv", "body", "link"])
def test_an_output_cannot_replace_an_input(load, tmp_path, path):
    files = {"w.yaml": "data: {u: rows.csv}\nops: {a: {body_file: body}}", "rows.csv": "a\n1\n",
             "body": "text"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "link").symlink_to("w.yaml")
    done = load("-f", "w.yaml", "--html", path)
    assert done.returncode == 2 and "--html would overwrite" in done.stderr
    assert {name: (tmp_path / name).read_text() for name in files} == files


@pytest.mark.parametrize("paths",
                         [("a", "./a"), ("-", "/dev/stdout"), ("/dev/stderr", "/dev/fd/2")])
def test_two_outputs_cannot_share_a_place(load, paths):
    done = load("--json", paths[0], "--hlog", paths[1])
    assert done.returncode == 2 and "cannot both be written" in done.stderr


def test_a_result_that_finds_the_disk_full_is_kept_elsewhere(load):
    done = load("--json", "/dev/full")
    assert done.returncode == 1 and "No space left" in done.stderr
    kept = re.search(r"the result is kept in (\S+),", done.stderr)[1]
    assert json.loads(run_weft("report", kept, "--json", "-").stdout)["ops"]["ok"] == 3


def test_with_no_room_anywhere_the_old_file_stays_and_the_result_is_printed(load, tmp_path):
    (tmp_path / "result").write_text("old")
    done = load("--json", "result", room=100)
    assert done.returncode == 1
    assert json.loads(done.stdout[done.stdout.index("{"):])["ops"]["ok"] == 3
    assert os.listdir(tmp_path) == ["result"] and (tmp_path / "result").read_text() == "old"


@pytest.mark.parametrize("words, cause", [
    (["--threshold", "warm.p99<1s"], "it names a phase that is not recorded"),
    (["--threshold", "early.p99<1s", "--find-max"], "--find-max judges only the last phase"),
    (["--threshold", "a.p99<1s", "--find-max"], "--find-max judges only the last phase"),
    (["--threshold", "early.a.p99<1s"], None),
    (["--threshold", "last.b.p99<1s", "--find-max"], None),
])
def test_a_threshold_that_no_result_could_meet_is_refused(tmp_path, words, cause):
    (tmp_path / "w.yaml").write_text(
        "target: http://127.0.0.1:1\nops: {a: /, b: /}\n"
        "phases: [{name: warm, record: false}, {name: early}, {name: last, ops: b}]")
    done = run_weft("load", "-f", tmp_path / "w.yaml", "--dry-run", 1, *words)
    assert done.returncode == (2 if cause else 0) and (cause or "") in done.stderr
