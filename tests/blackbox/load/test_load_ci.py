"""--junit, --markdown, --fail-on-warning and --sweep."""

import json
import re
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support.browser import PHONE, driving
from support.http1 import response
from support.ports import free_port
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import WEFT, run_weft

MARKUP = "<img src=x>|*a*`b`[c](d)&amp;\"]]>\ufffe@you"


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def load(*flags, workload=None, status=0):
    if workload:
        Path("workload.yaml").write_text(workload)
    done = run_weft("load", *flags, *(["-f", "workload.yaml"] if workload else []),
                    "--junit", "junit.xml", "--markdown", "summary.md", "--json", "run.json")
    assert done.returncode == status, done.stderr
    return done


def cases():
    """What each case holds, by its class and name. The counts must agree with the cases."""
    root = ElementTree.parse("junit.xml").getroot()
    for suite in root, *root:
        for count, tag in ("tests", "testcase"), ("failures", "failure"), ("errors", "error"):
            assert int(suite.get(count)) == len(list(suite.iter(tag)))
    return {(case.get("classname"), case.get("name")): case[0].tag
            for case in root.iter("testcase")}


def markdown():
    return Path("summary.md").read_text()


def saved():
    return json.loads(Path("run.json").read_text())


def test_each_threshold_is_a_case_and_a_row(upstream):
    load(upstream(replies()).url, "-n5", "--threshold", "p99<1h", "--threshold", "ops>5", status=3)
    assert cases().items() >= {("weft.run", "the run completes"): "system-out",
                               ("weft.threshold", "p99<1h"): "system-out",
                               ("weft.threshold", "ops>5"): "failure"}.items()
    assert markdown().startswith("## weft load: FAILED\n")
    assert "| passed | threshold | p99<1h |" in markdown() and "| request | 5 |" in markdown()
    before = cases(), markdown().split("| Op |")[0]
    assert run_weft("report", "run.json", "--junit=junit.xml", "--markdown=summary.md").stdout
    assert (cases(), markdown().split("| Op |")[0]) == before


def test_a_run_that_fails_or_cannot_start_is_an_error(upstream):
    load(f"http://127.0.0.1:{free_port()}", "-n1", status=1)
    assert cases()["weft.run", "the run completes"] == "error" and "refused (1)" in markdown()
    server = upstream(replies())
    load(server.url, "-n1", "--admin", server.address, status=1)
    assert list(cases().values()) == ["error"] and "could not be carried out" in markdown()


@pytest.mark.parametrize("flags", [(), ("--sweep", "rate=10,20")])
def test_an_interrupted_run_writes_its_files_and_ends_a_sweep(upstream, flags):
    server = upstream(stalls)
    with subprocess.Popen([WEFT, "load", server.url, "-d1h", "--grace=0", "--junit=junit.xml",
                           "--markdown=summary.md", *flags], stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: server.requests)
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 130 and markdown().startswith("## weft load: interrupted\n")
    assert [held for (kind, _), held in cases().items() if kind.endswith(".run")] == ["error"]


def test_names_and_what_a_server_says_stay_text(upstream):
    server = upstream(replies(response(200, body=f"{MARKUP}\n\x1b")))
    load(server.url, "-n1", "--sweep", f"p={MARKUP}\x01", status=1,
         workload="params: {p: 1}\nops: {a: {path: /, verify: {body: other}}}")
    assert "]]>\ufffd@you\\x01.run" in next(iter(cases()))[0]
    assert markdown().count("&lt;img src=x>\\|\\*a\\*\\`b\\`\\[c\\](d)&amp;amp;") == 3
    assert not re.search("<img|@you|[\x01\x1b]", markdown())


def test_a_warning_fails_a_run_only_if_asked(upstream):
    url = upstream(replies()).url
    workload = "ops: {a: {path: /, capture: {id: {json: /id}}}, b: '/{{id}}'}"
    load(url, "-n4", workload=workload)
    assert cases()["weft.warning", "skipped"] == "system-out"
    assert run_weft("report", "run.json", "--fail-on-warning").returncode == 3
    load(url, "-n4", "--fail-on-warning", workload=workload, status=3)
    assert cases()["weft.warning", "skipped"] == "failure"
    load(url, "-n1", "--fail-on-warning")


def test_a_sweep_runs_each_value_of_a_param_and_goes_on_after_a_miss(launch):
    done = load(launch.command("origin").url, "-n4", "--sweep", "s=200, 503,201", "--log=log",
                "--threshold", "error_rate<1%", status=3,
                workload="params: {s: 204}\nops: {a: '/?status={{s}}'}")
    assert [(run["value"], run["result"]["status"], run["result"]["settings"]["set"])
            for run in saved()["runs"]] == [(s, {s: 4}, {"s": s}) for s in ("200", "503", "201")]
    assert re.findall(r"^(\d+) .*  (passed|FAILED)", done.stdout, re.M) == [
        ("200", "passed"), ("503", "FAILED"), ("201", "passed")]
    assert cases()["s=503.threshold", "error_rate<1%"] == "failure"
    assert [json.loads(line)["sweep"] for line in Path("log").read_text().splitlines()][::4] == [
        "200", "503", "201"]

    again = run_weft("report", "run.json", "--json", "again.json")
    assert done.stdout.endswith(again.stdout) and again.returncode == 0
    assert json.loads(Path("again.json").read_text()) == saved()
    assert run_weft("report", "run.json", "--threshold", "ops>4").returncode == 3
    assert "cannot be merged" in run_weft("report", "run.json", "again.json").stderr
    assert "--force" in run_weft("report", "run.json", "--json", "again.json").stderr


def test_a_sweep_sets_the_rate_or_the_users(upstream):
    server = upstream(replies())
    load(server.url, "-n4", "--sweep", "rate=500,1k")
    assert [run["result"]["settings"]["rate"] for run in saved()["runs"]] == [500, 1000]
    load(server.url, "-n40", "--sweep", "users=1,3",
         workload="ops: {login: /login, read: {path: /read, delay: 1ms}}\n"
                  "phases: [{users: [{to: 90, over: 1h}], once: [login], ops: [read]}]")
    assert sum(request.target == "/login" for request in server.requests) == 1 + 3


def test_a_sweep_hides_the_values_of_a_credential(upstream):
    done = load(upstream(replies()).url, "-n1", "--sweep", "token=hush1,hush2",
                workload="params: {token: x}\nops: {a: '/{{token}}'}")
    assert "hush" not in done.stdout + markdown() + str(cases()) + str(saved())


@pytest.mark.parametrize("flags, words", [
    ("rate", "NAME=A,B,C"), ("rate=1,,2", "value 2 is empty"), ("rate=1,fast", '"fast"'),
    ("users=1,0", "--sweep users"), ("itms=1", 'did you mean "items"'),
    ("items=5,x", "not a number"),
    ("rate=1 -R5", "leave -R"), ("rate=1 --shard=0/2", "cannot be split"),
    ("rate=1 --hlog=a", "for one run"), (f"rate={'1,' * 101}", "more than 100")])
def test_a_bad_sweep_is_refused_before_any_load(upstream, flags, words):
    server = upstream(replies())
    done = load(server.url, "-n1", "--sweep", *flags.split(), status=2,
                workload="params: {items: 5}\nops: {a: '/{{uniform(1, items)}}'}")
    assert words in done.stderr and not server.requests


def test_a_saved_sweep_opens_and_a_damaged_one_is_refused():
    sample = Path(__file__).with_name("load_sweep_format_1.json")
    assert re.findall(r"^(\w+) ", run_weft("report", sample).stdout, re.M) == ["rate", "500", "1k"]
    for change, words in ({"runs": []}, "damaged"), ({"sweep_format": 2}, "newer"):
        Path("bad.json").write_text(json.dumps({**json.loads(sample.read_text()), **change}))
        done = run_weft("report", "bad.json")
        assert done.returncode == 2 and words in done.stderr


def test_the_page_of_a_sweep_draws_a_point_for_each_run(upstream, tmp_path):
    url, page = upstream(replies()).url, tmp_path / "sweep.html"
    with driving(tmp_path / "profile") as tab:
        for values in ["2k", "500", "1k"], ["</script><img src=x>", "b"]:
            load(url, "-n4", "--sweep", f"p={','.join(values)}", "--html", page,
                 workload="params: {p: 1}\nops: {a: '/?{{p}}', b: /}")
            tab.open(page.as_uri(), PHONE)
            rows = tab.rows("main > section:has(table)")
            assert [row["p"] for row in rows[:len(values)]] == values
            assert len(tab.each("section:first-of-type g.violet circle", "1")) == len(values)
            assert not re.search("NaN|undefined|<img", tab.each("main", "node.innerHTML")[0])
            assert not tab.scrolls_sideways()
