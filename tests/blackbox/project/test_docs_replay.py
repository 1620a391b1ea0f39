"""The guide to replaying is followed with a log that its own configuration has written."""

import json
import re

import yaml

from support.http1 import request
from support.manual import blocks, page
from support.reader import folder_fixture, reader_fixture  # noqa: F401
from support.waiting import eventually
from support.weft import run_weft

GUIDE = "guides/replay.md"


def test_a_log_from_production_is_replayed_and_compared(reader, folder):
    (log := folder / "access.log").unlink()
    [config] = [block.text for block in blocks("yaml") if block.page == GUIDE]
    weft = reader.serve(yaml.load(config, yaml.BaseLoader))
    for line in ["GET /api/items/1?token=secret", "GET /", "DELETE /api/items/1"] * 3:
        assert weft.ask(request(line)).status == 200
    eventually(lambda: log.read_text().count("\n") == 9)

    for block in blocks("sh"):
        for words in block.commands() if block.page == GUIDE else []:
            reader.run(*words)
    result = json.loads(next(folder.glob("new-*.json")).read_text())
    assert result["replay"]["methods_left_out"] == {"DELETE": 3}
    assert result["replay"]["statuses"] == dict.fromkeys(
        ["api", "pages"], [{"logged": 200, "replayed": 200, "count": 3}])


def test_requests_fall_in_the_groups_that_the_table_shows(folder):
    rows = re.findall(r"^\| `([A-Z]+ /\S*)` \| `(.*?)` \|", page("load/replay.md"), re.M)
    (folder / "access.log").write_text("".join(
        f'- - - [31/Jan/2030:12:00:00 +0000] "{line} HTTP/1.1" 200 1\n' for line, _ in rows))
    done = run_weft("load", "--replay", "access.log", "http://127.0.0.1:1", "--dry-run", 9)
    assert re.findall(r"^# main.*?: (.*)", done.stdout, re.M) == [group for _, group in rows] != []
