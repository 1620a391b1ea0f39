"""The HTML report, as Chromium shows it."""

import html
import json
import re
import subprocess

import pytest

from support.browser import chromium_command
from support.http1 import response
from support.upstream import replies
from support.waiting import PATIENCE
from support.weft import run_weft

MARKUP = "</script><!--<img src=x>\u2028&amp;'\""


def render(page):
    """The markup that the page's script has built. Chromium logs errors and refusals alike."""
    done = subprocess.run(
        chromium_command(page.with_name("profile"), "--enable-logging=stderr", "--dump-dom",
                         page.as_uri()), capture_output=True, text=True, timeout=6 * PATIENCE)
    assert done.returncode == 0 and ":CONSOLE" not in done.stderr, done.stderr
    main = re.search("<main>(.+)</main>", done.stdout, re.S)[1]
    assert not re.search("NaN|undefined|Infinity|<img", main)
    return main


def words(markup):
    return html.unescape(re.sub("(<[^>]*>)+", " ", markup))


@pytest.fixture
def measured(upstream, tmp_path):
    server = upstream(replies(response(503, "Server-Timing: db;dur=12.5")))
    page = tmp_path / "run.html"
    done = run_weft("load", "-n20", "-c1", "--threshold", "error_rate<1%", "--json", "-",
                    "--html", page, server.url)
    assert done.returncode == 3, done.stderr
    return json.loads(done.stdout), page


def test_the_report_shows_the_run_and_needs_nothing_else(measured):
    _, page = measured
    main = render(page)
    assert main.count("<svg") == 3
    for expected in ("1 of 1 thresholds missed", "20 of 20 ops", "status_503 20 100%",
                     "db 12.5 ms 12.5 ms", "Percentile spectrum"):
        assert expected in words(main)
    assert "default-src 'none'" in page.read_text()
    assert not re.search(r"\b(src|href)=|url\(|@import", page.read_text())


def test_names_and_texts_stay_text(measured, tmp_path):
    result, page = measured
    phase = result["phases"][0]
    phase["name"] = f"phase{MARKUP}"
    phase["by_op"] = {f"op{MARKUP}": op for op in phase["by_op"].values()}
    result["settings"]["url"] = f"url{MARKUP}"
    result["warnings"] = [{"code": "cut_off", "text": f"warning{MARKUP}"}]
    result["max_rate"] = 400
    result["search"] = {"generator_limited": False, "trials": [
        {"rate": rate, "ok_rate": 400, "error_rate": 0, "p50_ms": 1, "p90_ms": 2,
         "p99_ms": rate / 4, "met": rate == 400} for rate in (800, 400)]}
    (saved := tmp_path / "run.json").write_text(json.dumps(result))
    done = run_weft("report", saved, "--html", page)
    assert done.returncode == 0, done.stderr
    shown = words(render(page))
    for kind in ("phase", "op", "url", "warning"):
        assert kind + MARKUP in shown
    assert "Highest rate 400/s" in shown and "800/s 400/s 0% 1 ms 200 ms missed" in shown
