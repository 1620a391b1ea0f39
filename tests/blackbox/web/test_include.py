"""`include` and `x-` keys."""

import os

import pytest

from support.http1 import request
from support.upstream import replies
from support.waiting import eventually
from support.weft import run_weft

MAIN = "listeners: 8080\ninclude: sites/*\n"


def site(word, prefix="/"):
    return f"routes: {{match: {{prefix: {prefix}}}, respond: {{body: {word}}}}}\n"


@pytest.fixture
def put(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return write


@pytest.fixture
def check(tmp_path, put):
    def run(main, **sites):
        put("weft.yaml", main)
        for name, text in sites.items():
            put(f"sites/{name}", text)
        return run_weft("check", "weft.yaml", cwd=tmp_path)
    return run


def body(weft, path):
    return weft.ask(request(f"GET {path}")).body


def test_included_routes_follow_the_main_files_in_the_order_of_their_names(launch, put, upstream):
    put("sites/b.yaml", "routes: {proxy: app}")
    put("sites/a.yaml", site("a", "/a") + "include: ../more/up.yaml")
    put("sites/c.yaml", "# nothing yet\n")
    put("more/up.yaml", f"upstreams: {{app: '{upstream(replies()).address}'}}")
    weft = launch.serve({"include": "sites/*.yaml",
                         "routes": [{"match": {"prefix": "/a/own"}, "respond": {"body": "own"}}]})
    assert [body(weft, path) for path in ("/a/own", "/a/x", "/x")] == [b"own", b"a", b"ok"]


def test_a_wildcard_passes_over_what_is_no_site(check, put, tmp_path):
    for name in (".a.swp", "a~", "#a#", "a.bak", "a.dpkg-old", "folder/a"):
        put(f"sites/{name}", "{")
    os.mkfifo(tmp_path / "sites/pipe")
    done = check(MAIN, a=site("a"))
    assert (done.returncode, done.stderr) == (0, "")


def test_a_folders_name_is_not_a_pattern(put, tmp_path):
    put("[x]/weft.yaml", MAIN)
    put("[x]/sites/a", site("a"))
    assert run_weft("check", "--strict", tmp_path / "[x]/weft.yaml").returncode == 0


def test_anchors_reach_included_files_but_not_their_siblings(check):
    main = "x-ok: &ok {respond: 200}\n" + MAIN
    assert check(main, a="x-own: &own 1\nroutes: *ok").returncode == 0
    assert "sites/b:1:9: *own needs an anchor" in check(main, b="routes: *own").stderr


@pytest.mark.parametrize("sites, error", [
    ({"a": "\nroutes: {proxy: app}"}, 'sites/a:2:17: no upstream is named "app"'),
    ({"a": "upstreams: {app: 1}", "b": site("b") + "upstreams: {app: 2}"},
     'sites/b:2:13: the name "app" is taken by the upstream on line 1 of sites/a'),
    ({"a": site("a") + "workers: 2"}, 'sites/a:2:1: an included file cannot have "workers"'),
    ({"a": "include: b", "b": "include: a"}, "sites/b:1:10: cannot include sites/a: that makes a"),
    ({"a": "include: none"}, "sites/a:1:10: cannot include sites/none: No such file"),
    ({"a": site("a") + "include: {}"}, "sites/a:2:10: include must be a single value"),
    ({"a": "- respond: 200"}, "sites/a:1:1: the top level must be a map"),
    ({"a": "routes: ["}, "sites/a:2:1: not valid YAML"),
    ({"a": site("a") + "listeners: {address: 8081, tls: {certificates: none.pem}}"},
     "sites/none.pem"),
    ({f"a{n:02}": f"include: a{n + 1:02}" for n in range(20)}, "nested more than 16 deep"),
])
def test_a_mistake_names_its_file_and_line(check, sites, error):
    done = check(MAIN, **sites)
    assert done.returncode == 2 and error in done.stderr, done.stderr


def test_a_pattern_with_no_match_is_a_warning(check):
    done = check(MAIN + site("a"))
    assert (done.returncode, done.stderr) == (
        0, "weft.yaml:2:10: warning: no file matches sites/*\n")


def test_a_file_that_several_patterns_match_is_read_once(check):
    done = check("listeners: 8080\ninclude: ['*.yaml', sites/*, sites/a]",
                 a="routes: {name: a, respond: 200}")
    assert (done.returncode, done.stderr) == (0, "")


def test_all_files_share_the_limit_on_values(check):
    anchors = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 6))
    done = check("x-0: &a0 1\n" + anchors + MAIN, **{f"s{n}": "x-a: *a5" for n in range(20)})
    assert done.returncode == 2 and "too many values" in done.stderr


def test_watching_sees_added_changed_mended_and_removed_files(launch, put, tmp_path):
    put("sites/z", site("z"))
    first = launch.serve({"include": "sites/*"})
    first.stop()
    weft = launch.start(*first.process.args[1:], "--watch", ports=first.ports,
                        admin_port=first.admin_port)
    put("sites/a", site("added"))
    eventually(lambda: body(weft, "/") == b"added")
    put("sites/a", "include: ../new")
    eventually(lambda: "the reload failed" in weft.log)
    put("new", site("mended"))
    eventually(lambda: body(weft, "/") == b"mended")
    (tmp_path / "sites/a").unlink()
    eventually(lambda: body(weft, "/") == b"z")
