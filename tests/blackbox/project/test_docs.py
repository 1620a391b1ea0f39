"""The manual names all that the binary has, and nothing else."""

import contextlib
import json
import re
import subprocess

import pytest

from support.http1 import request, response
from support.manual import PAGES, name_of, page, prose
from support.ports import free_port, is_listening
from support.terminal import Run
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import ROOT, run_weft

COMMANDS = "serve", "proxy", "files", "origin", "load", "report", "compare", "import", "check"
FOLDERS = "base", "config", "metrics", "sched", "net", "tls", "http", "load", "server"


def quoted(*names):
    """Each word that these pages set as code."""
    return {word for name in names for code in re.findall(r"`([^`]+)`", prose(name))
            for word in (code, *re.findall(r"\w+", code))}


def sources():
    return [path.read_text() for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ch]")]


def members(value, opaque=()):
    """The keys at every depth, but not those inside the `opaque`, which are data."""
    if isinstance(value, list):
        return {key for item in value for key in members(item, opaque)}
    if not isinstance(value, dict):
        return set()
    inner = [list(item.values()) if key in opaque and item else item for key, item in value.items()]
    return set(value) | members(inner, opaque)


def test_reference_pages_are_current():
    result = subprocess.run([ROOT / "scripts/docs", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def anchors(path):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(name_of(path)), re.M)}


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(name)):
        path = PAGES[name].parent / target if target else PAGES[name]
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\((\w+/[\w-]+\.md)\)", page("README.md")))
    assert listed == {*PAGES} - {"README.md", "../README.md"}


@pytest.mark.parametrize("name", PAGES)
def test_the_source_files_and_folders_that_a_page_names_exist(name):
    tops = [*FOLDERS, "tests"]
    paths = [f"/{path.relative_to(ROOT)}{'/' if path.is_dir() else ''}"
             for top in tops for path in [ROOT / top, *(ROOT / top).rglob("*")]] + ["/main.c"]
    named = re.findall(r"`([a-z][a-z\d_/]*(?:\.[ch]|\.py|/))`", prose(name))
    assert [each for each in named if not each.startswith(("build/", "docs/", "scripts/"))
            and not any(path.endswith(f"/{each}") for path in paths)] == []


def test_the_page_on_request_variables_has_every_one():
    spellings = re.findall(r'\[VARIABLE_\w+\] = "([\w.]+)"',
                           (ROOT / "config/route/variable.c").read_text())
    table = re.findall(r"^\| `\$\{.*?\|", page("proxy/variables.md"), re.M)
    assert set(re.findall(r"\$\{([a-z]+\.[a-z_]*)", "".join(table))) == set(spellings) != set()


def test_the_reference_has_every_command_and_flag():
    sections = dict(re.findall(r"^## weft (\w+)\n(.*?)(?=^## |\Z)", page("reference/commands.md"),
                               re.M | re.S))
    overview = run_weft("--help").stdout.split("Commands:")[1].split("Help:")[0]
    assert list(sections) == re.findall(r"^  (\w+)", overview, re.M) == list(COMMANDS)
    for command, section in sections.items():
        flags = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", run_weft(command, "--help").stdout, re.M)
        assert {*flags} - {"--help"} == {*re.findall(r"^\| `(?:-\w, )?(--[\w-]+)", section, re.M)}


def test_the_pages_name_only_flags_and_metrics_that_exist():
    scripts = "".join(path.read_text() for path in (ROOT / "scripts").rglob("*")
                      if path.is_file() and path.suffix in ("", ".py"))
    flags = set(re.findall(r"--[a-z][\w-]*", run_weft("help", "commands").stdout + scripts))
    metrics = run_weft("help", "metrics").stdout
    for name in PAGES:
        text = prose(name)
        if name.endswith("other-load-tools.md"):  # only a table's last column is about weft
            text = re.sub(r"^\|.*\|(?=.*\|$)", "", text, flags=re.M)
        assert set(re.findall(r"`(--[a-z][\w-]*)", text)) <= flags, name
        assert [each for each in re.findall(r"\bweft_[a-z_]*[a-z]\b", page(name))
                if f"`{each}`" not in metrics] == [], name


def test_the_reference_has_every_metric_and_label_of_a_scrape(launch):
    weft = launch.proxy(launch.command("origin").url, upstream={"concurrency": 1})
    assert weft.ask().status == 200
    scrape = weft.ask_admin("GET /metrics").body.decode()
    for pattern in r"^# TYPE (\S+)", r'(\w+)="', r'\b(?:stage|op|result)="(\w+)"':
        names = set(re.findall(pattern, scrape, re.M))
        assert names and names - quoted("reference/metrics.md", "guides/monitoring.md") == set()


def test_the_reference_has_every_environment_variable():
    readers = [text for text in sources()
               if re.search(r"getenv\(|environment_get\(|\.environment =|_VARIABLE ", text)]
    names = {name for text in readers for name in re.findall(r'"([A-Z][A-Z_]{3,})"', text)}
    assert "WEFT_IO" in names
    described = quoted("reference/environment.md", "load/workloads.md")
    assert names - described == {"SLURM"}  # a part of others


def test_the_reference_has_every_error_class_and_warning():
    classes = re.findall(r'\] = \{"\w+", "(\w+)"', (ROOT / "load/model/error_kind.c").read_text())
    assert "timeout" in classes and set(classes) <= quoted("load/load.md")
    codes = re.findall(r'result_warn\(\w+, "(\w+)"', "".join(sources()))
    assert "rate_missed" in codes and set(codes) <= quoted("load/results.md")


def routes_in(text):
    text = re.sub(r"/(NAME/servers/ADDRESS|NAME|ID)\b", "/*", text)
    return set(re.findall(r"\b(?:GET|PUT|POST|DELETE) /[\w/*]*", text))


def test_the_reference_has_every_admin_route(launch):
    origin = launch.command("origin")
    listed = origin.ask_admin("GET /none").body.decode()
    assert routes_in(listed) == routes_in(page("proxy/admin.md"))
    port = free_port()
    with contextlib.closing(Run([origin.url, "-R1", "-d1m", f"--admin=127.0.0.1:{port}"])) as run:
        run.port = port
        eventually(lambda: is_listening(port))
        assert routes_in(run.ask("GET /none").body.decode()) == routes_in(page("load/live.md"))
        run.interrupt()


def test_the_reference_has_every_member_of_the_admin_port_and_the_log(launch, upstream, tmp_path):
    log = tmp_path / "access.log"
    weft = launch.serve({"access_log": str(log), "upstreams": {"app": upstream(stalls).address},
                         "routes": [{"proxy": "app"}]})

    def ask(path):
        return json.loads(weft.ask_admin(f"GET {path}").body)
    with weft.connect() as client:
        client.send(request())
        eventually(lambda: ask("/requests")["requests"])
        assert members(ask("/requests")) - quoted("proxy/admin.md") == set()
    assert members(ask("/components")) - quoted("proxy/lifecycle.md") == set()
    assert members(json.loads(eventually(log.read_text))) - quoted("proxy/access-log.md") == set()


def test_the_reference_has_every_member_of_a_result_and_a_comparison(upstream, tmp_path):
    url = upstream(replies(response(200, "Server-Timing: db;dur=1"))).url
    (workload := tmp_path / "workload.yaml").write_text(
        "ops: {get: /}\nphases: [{cycles: 5, stop_when: ops > 0}]")
    runs = [(url, "-n5", "--threshold", "p99<1h")] * 3 + [
        (f"http://127.0.0.1:{free_port()}", "-f", workload),
        (url, "--find-max", "-d10ms", "--threshold", "ops<0")]
    paths = [tmp_path / f"{number}.json" for number in range(len(runs))]
    for flags, path in zip(runs, paths):
        run_weft("load", *flags, "--json", path)
    found = members([json.loads(path.read_text()) for path in paths],
                    opaque=("status", "errors", "attempts_per_op", "by_op", "by_journey",
                            "parts_ms"))
    described = {*quoted("load/results.md", "load/compare.md"),
                 *re.findall(r'"(\w+)":', page("load/results.md"))}
    assert {"detail", "fails", "trials", "values"} <= found
    assert found - described == set()

    done = run_weft("compare", *paths[:3], "--vs", *paths[:3], "--fail-if", "p99>+5%", "--json=-")
    found = members(json.loads(done.stdout), opaque=("measures", "details"))
    assert found - quoted("load/compare.md") == set()
