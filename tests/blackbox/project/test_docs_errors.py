"""The guide to 502, 503 and 504 gives the errors that weft does."""

import re

import yaml

from support.http1 import request
from support.manual import page
from support.reader import folder_fixture, reader_fixture  # noqa: F401

GUIDE = page("guides/errors.md")


def test_each_error_is_under_its_status():
    statuses = dict(re.findall(r"^\| `(\w+)` \| (\d+) \|", page("reference/metrics.md"), re.M))
    sections = dict(re.findall(r"^## (\d+):(.*?)(?=^## )", GUIDE, re.M | re.S))
    assert list(sections) == ["502", "503", "504"]
    for status, text in sections.items():
        assert {statuses[name] for name in re.findall(r"^\| `(\w+)`", text, re.M)} == {status}


def test_each_request_fails_as_shown(reader, launch):
    config = yaml.load(re.search(r"```yaml\n(.*?)```", GUIDE, re.S)[1], yaml.BaseLoader)
    origin = launch.command("origin").url
    weft = reader.serve(config, app=origin, small=origin)
    rows = re.findall(r"^\| `(/\S*)`(.*?) \| (\d+) \| (?:`(\w+)`)?", GUIDE, re.M)
    assert len(rows) == 5
    for target, twice, status, error in rows:
        if twice:
            weft.connect().send(request(f"GET {target}"))
            weft.await_metric("weft_upstream_concurrency", 1)
        answer = weft.ask(request(f"GET {target}"))
        assert (answer.status, answer.proxy_error or "") == (int(status), error), target
