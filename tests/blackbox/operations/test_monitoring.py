"""What scripts/monitoring ships, against a real Prometheus."""

import contextlib
import http.client
import json
import re
import shutil
import subprocess
from urllib.parse import urlencode

import pytest

from support.http1 import request
from support.ports import free_port
from support.tools import find_tool, run_tool
from support.waiting import eventually
from support.weft import ROOT, SANITIZED, run_weft

MONITORING = ROOT / "scripts/monitoring"


def prometheus_version():
    said = run_tool("sh", "-c", '"$0" --version 2>&1', find_tool("prometheus"))
    return tuple(map(int, re.search(r"version (\d+)\.(\d+)", said).groups()))


class Prometheus:
    """Runs the shipped configuration, but faster, and with `weft` as its only target."""

    def __init__(self, folder, weft, native):
        shutil.copytree(MONITORING, folder)
        config = folder / "prometheus.yml"
        text, count = re.subn(r"targets: .*", f'targets: ["127.0.0.1:{weft.admin_port}"]',
                              config.read_text())
        assert count == 1
        flags = []
        if native and prometheus_version() >= (3, 8):
            text = text.replace("# scrape_native_histograms:", "scrape_native_histograms:")
        elif native:
            flags.append("--enable-feature=native-histograms")
        config.write_text(text.replace("15s", "1s"))
        self.port = free_port()
        self.process = subprocess.Popen([
            find_tool("prometheus"), f"--config.file={config}", "--log.level=warn",
            f"--storage.tsdb.path={folder}/data", f"--web.listen-address=127.0.0.1:{self.port}",
            *flags])

    def close(self):
        self.process.kill()
        self.process.wait()

    def get(self, path, **parameters):
        """None while it is starting."""
        assert self.process.poll() is None
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 15)) as client:
            try:
                client.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            except ConnectionRefusedError:
                return None
            answer = client.getresponse()
            body = answer.read()
        assert answer.status in (200, 503), (parameters, body)
        return json.loads(body)["data"] if answer.status == 200 else None

    def values(self, query):
        data = self.get("query", query=query)
        return [float(sample["value"][1]) for sample in data["result"]] if data else []

    def await_values(self, query, expected):
        eventually(lambda: self.values(query) == expected, f"{query} to be {expected}")


def dashboard_queries():
    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            metric, label = re.findall(r"(\w+)[,)]", variable["query"])
            yield f'{metric}{{{label}!=""}}'
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield target["expr"].replace("$__rate_interval", "1m").replace("$instance", ".+")


def assert_every_query_has_data(prometheus):
    [group] = prometheus.get("rules")["groups"]
    measures = []
    for rule in group["rules"]:
        prometheus.values(rule["query"])
        if "weft_acme_" in rule["query"]:  # this weft has no automatic certificate
            continue
        # Without its threshold, a rule has data whether or not anything is wrong.
        measures.append(re.fullmatch(r"(.*) (?:<|>|==) [\d.]+", rule["query"])[1])
    assert measures
    assert [query for query in (*measures, *dashboard_queries())
            if not any(value >= 0 for value in prometheus.values(query))] == []


def test_promtool_accepts_the_configuration_and_the_alerts_pass_their_tests():
    run_tool("promtool", "check", "config", MONITORING / "prometheus.yml")
    run_tool("promtool", "test", "rules", MONITORING / "alerts_test.yml")


@pytest.mark.skipif(SANITIZED, reason="slow, and the formats have tests of their own")
def test_prometheus_agrees_with_the_load_generator_and_answers_every_query(
        launch, authority, tmp_path):
    weft = launch.serve({
        "listeners": [{}, {"tls": {"certificates": [authority.localhost.config]}}],
        "access_log": str(tmp_path / "access.log"),
        "upstreams": {"app": {"servers": [launch.command("origin").url], "concurrency": 500},
                      "gone": {"servers": [f"127.0.0.1:{free_port()}"]}},
        "routes": [{"name": "broken", "match": {"path": "/broken"}, "proxy": "gone"},
                   {"match": {"path": "/cached"}, "proxy": "app", "cache": {"ttl": "1h"}},
                   {"name": "all", "proxy": "app"}]})
    assert weft.ask(request("GET /broken")).status == 502

    with contextlib.ExitStack() as cleanups:
        native, classic = (
            cleanups.enter_context(contextlib.closing(Prometheus(tmp_path / name, weft, native)))
            for name, native in (("native", True), ("classic", False)))
        for prometheus in native, classic:
            prometheus.await_values("up", [1])
        assert weft.ask(request("GET /broken")).status == 502  # again, so that it has a rate
        assert [weft.ask(request("GET /cached")).status for _ in range(2)] == [200, 200]

        # Each quantile lies well inside one of the delays, which dwarf the machine's own.
        done = run_weft("load", f"{weft.url}/?delay=120ms:70,300ms:25,600ms:5", "-R", 200, "-d3s",
                        "-c", 100, "--json", "-")
        assert done.returncode == 0, done.stderr
        latency = json.loads(done.stdout)["latency_ms"]["service"]

        name, labels = "weft_request_duration_seconds", '{route="all"}'
        native.await_values(f"histogram_count({name}{labels})", [latency["count"]])
        classic.await_values(f"{name}_count{labels}", [latency["count"]])
        for percent in 50, 90, 99:
            [seconds] = native.values(f"histogram_quantile({percent / 100}, {name}{labels})")
            assert seconds * 1000 == pytest.approx(latency[f"p{percent}"], rel=0.15)
        for prometheus in native, classic:
            assert_every_query_has_data(prometheus)
