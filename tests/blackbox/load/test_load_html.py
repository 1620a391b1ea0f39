"""The HTML report, as Chromium shows it."""

import json
import re

import pytest

from support.browser import DESKTOP, PHONE, borrowing, driving
from support.http1 import response
from support.upstream import replies, stalls
from support.waiting import eventually
from support.weft import ROOT, run_weft

MARKUP = "</script><!--<img src=x>\u2028&amp;'\""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with driving(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    with borrowing(browser):
        yield browser


@pytest.fixture
def page(tmp_path):
    return tmp_path / "run.html"


def show(tab, page, width=DESKTOP):
    """Opens the page, and gives its text."""
    tab.open(page.as_uri(), width)
    assert not re.search("NaN|undefined|Infinity|null|<img", tab.each("main", "node.innerHTML")[0])
    return tab.text("main")


def load(page, *arguments):
    done = run_weft("load", "--json", "-", "--html", page, *arguments)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def report(page, result):
    (saved := page.with_name("saved.json")).write_text(json.dumps(result))
    done = run_weft("report", saved, "--html", page)
    assert done.returncode == 0, done.stderr


def workload(page, text):
    (path := page.with_name("workload.yaml")).write_text(text)
    return path


def rows_with(tab, heading):
    return [row for row in tab.rows("table") if heading in row]


def milliseconds(text):
    number, unit = text.split()
    return float(number) * {"µs": 1e-3, "ms": 1, "s": 1e3}[unit]


def with_search(result, trials):
    """`trials` has for each the rate, and what else it differs in."""
    return result | {"max_rate": 400, "search": {"generator_limited": False, "trials": [
        {"rate": rate, "ok_rate": 400, "error_rate": 0, "p50_ms": 1, "p90_ms": 2,
         "p99_ms": rate / 4, "met": rate <= 400} | more for rate, more in trials]}}


@pytest.fixture
def result(upstream, page):
    server = upstream(replies(response(503, "Server-Timing: db;dur=12.5")))
    return load(page, "-n20", "-c1", "--threshold", "error_rate<1%", server.url)


def test_the_report_shows_the_run_and_needs_nothing_else(result, page, tab):
    shown = show(tab, page)
    assert len(tab.each("main svg", "1")) == 3
    for expected in ("1 of 1 thresholds missed", "20 of 20 ops", "status_503 20 100%",
                     "db 12.5 ms 12.5 ms", "Percentile spectrum"):
        assert expected in shown
    assert "default-src 'none'" in page.read_text()
    assert not re.search(r"\b(src|href)=|url\(|@import", page.read_text())


def test_names_and_texts_stay_text(result, page, tab):
    phase = result["phases"][0]
    phase["name"] = f"phase{MARKUP}"
    phase["by_op"] = {f"op{MARKUP}": op | {"failure_samples": [
        {"class": "verify", "cause": "verify", "check": f"check{MARKUP}",
         "detail": f"detail{MARKUP}", "count": 1}]} for op in phase["by_op"].values()}
    result["settings"] |= {"url": f"url{MARKUP}", "workload": f"workload{MARKUP}"}
    result["warnings"] = [{"code": "cut_off", "text": f"warning{MARKUP}"}]
    report(page, result)
    tab.open(page.as_uri())
    assert not tab.each("img", "1")
    for kind in ("phase", "op", "url", "warning", "check", "detail", "workload"):
        assert kind + MARKUP in tab.each("main", "node.textContent")[0]


def test_a_result_of_the_first_release_opens(page, tab):
    report(page, json.loads((ROOT / "tests/blackbox/load/load_result_format_1.json").read_text()))
    shown = show(tab, page)
    assert "Percentile spectrum" in shown and "ok only" not in shown


def test_the_slowest_hundredth_is_not_below_p99(result, page, tab):
    """19 fast responses and a slow one share a coarse bucket of those that Server-Timing is in."""
    fast, slow = 128 << 21, 142 << 21  # 268 and 298 ms, where fine buckets begin
    total = 19 * fast + slow
    [op] = result["phases"][0]["by_op"].values()
    op["histograms_ns"]["response"] |= {"min": fast, "max": slow, "sum": total,
                                        "buckets": [[fast, 19], [slow, 1]]}
    op["server_timing_ns"]["buckets"] = [[fast, 20, total, 20 * 12.5e6]]
    result["latency_ms"]["response"] |= {"p99": slow / 1e6, "max": slow / 1e6}
    result["server_timing"]["slowest"]["response_ms"] = total / 20e6
    report(page, result)
    assert "Response p99 298 ms" in show(tab, page)
    assert rows_with(tab, "Slowest 1%")[0]["Slowest 1%"] == "298 ms"


@pytest.mark.parametrize("second, words", [("concurrency: 1", "paced and closed phases"),
                                           ("rate: 50", "/s asked")])
def test_a_rate_was_asked_for_only_if_every_phase_is_paced(launch, page, tab, second, words):
    load(page, "-f", workload(page, f"""
        target: {launch.command("origin").url}
        ops: {{get: {{path: /}}}}
        phases: [{{name: a, cycles: 10, rate: 50}}, {{name: b, cycles: 10, {second}}}]"""))
    show(tab, page)
    assert words in tab.text(".tiles")
    assert ("asked" in tab.text(".tiles")) == ("asked" in words)


def test_no_samples_are_not_a_time_of_zero(upstream, page, tab):
    result = load(page, "-f", workload(page, f"""
        target: {upstream(stalls).url}
        ops: {{never: {{path: /, if: "cycle < 0"}}}}
        phases: [{{cycles: 5, concurrency: 1}}]"""))
    assert result["latency_ms"]["response"]["count"] == 0
    report(page, with_search(result, [(400, {"p50_ms": 0, "p90_ms": 0, "p99_ms": 0})]))
    shown = show(tab, page)
    assert "no samples" in shown and not re.search(r"\b0 ms", shown)
    assert "Errors – 0 of 0 ops 5 more skipped" in shown
    assert [(row["Op"], row["Share"]) for row in rows_with(tab, "Share")] == [("never", "100%")]


def test_failures_and_skips_are_explained_and_ok_times_stand_apart(launch, page, tab):
    result = load(page, "-f", workload(page, f"""
        target: {launch.command("origin").url}
        ops:
          login: {{path: "/json?delay=30ms", capture: {{token: {{json: /absent}}}}}}
          pay: {{path: "/pay/{{{{token}}}}"}}
          check: {{path: /json, ratio: 3, verify: {{body: Goodbye}}}}
        phases: [{{cycles: 20, concurrency: 1}}]"""))
    show(tab, page)
    ops = result["phases"][0]["by_op"]
    [sample], [skip] = rows_with(tab, "What happened"), rows_with(tab, "Why")
    assert (sample["Op"], sample["Times"], skip["Op"], skip["Skipped"]) == (
        "check", "12", "pay", "4")
    assert ops["check"]["failure_samples"][0]["detail"] in sample["What happened"]
    assert ops["pay"]["skip_reasons"][0]["detail"] in skip["Why"]
    phase = rows_with(tab, "Duration")[0]
    assert milliseconds(phase["Ok p50"]) == pytest.approx(result["latency_ms"]["ok"]["p50"], 0.01)
    assert f"ok only {phase['Ok p50']}" in tab.text(".tiles")


def test_the_workload_keeps_its_lines(launch, page, tab):
    text = f"target: {launch.command('origin').url}\nops:\n  get:\n    path: /\n" \
           "phases:\n- cycles: 3\n"
    load(page, "-f", workload(page, text))
    show(tab, page)
    assert tab.each("pre", "node.innerText") == [text]
    assert tab.most_lines("pre") == 6


@pytest.mark.parametrize("trials, verdicts", [
    ([(400, {"confirmation": False}), (800, {"confirmation": False, "kept_up": False}),
      (390, {"confirmation": True})], ["met", "missed fell behind", "met confirmation"]),
    ([(410, {}), (800, {}), (410, {}), (400, {})],
     ["missed", "missed", "missed confirmation", "met confirmation"])], ids=["told", "older"])
def test_confirmation_trials_are_marked(result, page, tab, trials, verdicts):
    report(page, with_search(result, trials))
    shown = show(tab, page)
    assert "Highest rate 400/s" in shown and "800/s 400/s 0% 1 ms 200 ms missed" in shown
    assert tab.each("td[data-heading=Verdict]", "node.innerText.replace(/\\n/g, ' ')") == verdicts
    assert len(tab.each("circle.ring", "1")) == " ".join(verdicts).count("confirmation")


def assert_labels_are_legible(tab):
    for labels in tab.each("main svg", "[...node.querySelectorAll('text')]"
                                       ".map(text => text.getBoundingClientRect().toJSON())"):
        boxes = [box for box in labels if box["width"]]
        assert min(box["height"] for box in boxes) >= 12
        for index, a in enumerate(boxes):
            assert not any(a["left"] < b["right"] and b["left"] < a["right"]
                           and a["top"] < b["bottom"] and b["top"] < a["bottom"]
                           for b in boxes[:index])
    assert not tab.scrolls_sideways()


def test_charts_are_drawn_for_the_width_that_they_have(result, page, tab):
    result["settings"]["url"] += "x" * 300
    report(page, with_search(result, [(rate, {}) for rate in (100, 400, 125000)]))
    show(tab, page, PHONE)
    assert_labels_are_legible(tab)
    assert tab.most_lines("td:not(.text), .tile b") == 1
    assert not any(tab.each(".scroll", "node.scrollWidth > node.clientWidth"))
    tab.resize(DESKTOP)
    eventually(lambda: min(tab.each("main svg", "node.viewBox.baseVal.width")) > PHONE)
    assert_labels_are_legible(tab)


def test_users_journeys_measures_and_changes_are_shown(upstream, page, tab):
    result = load(page, "-f", workload(page, f"""
        target: {upstream(replies(response(body='{"total": -1.5}'))).url}
        ops: {{get: {{path: /, delay: 20ms, measure: {{basket: {{json: /total}}}}}}}}
        phases: [{{users: 2, cycles: 10, journeys: {{browse: {{ops: [get]}}}}}}]"""))
    report(page, result | {"controls": [
        {"at_s": 0.01, "phase": "main", "control": "concurrency", "value": 7}]})
    assert "concurrency set to 7" in show(tab, page)
    assert "Users" in tab.each("svg", "node.getAttribute('aria-label')")
    assert rows_with(tab, "Journey")[0].items() >= {"Journey": "browse", "Succeeded": "10"}.items()
    assert rows_with(tab, "Measure")[0].items() >= {"mean": "-1.5", "sum": "-15"}.items()
    assert {"first byte", "stanza"} <= {row["Time"] for row in rows_with(tab, "Time")}


def test_the_slowest_traces_are_listed(tab, page, upstream):
    result = load(page, upstream(replies()).url, "-n3", "-c1", "--traceparent=0%")
    op, = result["phases"][0]["by_op"].values()
    assert re.findall(r"\b[0-9a-f]{32}\b", show(tab, page)) == [
        trace["trace_id"] for trace in op["slowest_traces"]] != []


def test_a_replay_shows_the_logged_statuses(tab, page, upstream):
    (log := page.with_name("access.log")).write_text("".join(
        f'- - - [31/Jan/2030:12:00:00 +0000] "{method} /<b> HTTP/1.1" 304 0\n'
        for method in ("GET", "POST")))
    load(page, upstream(replies()).url, "--replay", log)
    assert "Methods left out: POST 1." in show(tab, page)
    assert rows_with(tab, "Logged") == [
        {"Op": "/<b>", "Logged": "304", "Replayed": "200", "Requests": "1", "Changed": "yes"}]
