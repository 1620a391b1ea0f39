"""After a fault in a journey of `weft load`, the run ends, no user has sent what belongs to
another, and the result counts no op as ok that the server did not answer.

With WEFT_FAULT_SEEDS set, a fault strikes at far more of its chances.
"""

import contextlib
import json
import secrets

import pytest

from support.faults import FIRST_SEED, IS_THOROUGH, Case, Injector
from support.http1 import CHUNKED, chunk, last_chunk, response
from support.weft import run_weft
from support.workloads import write_workload

MOST_TURNS = 400 if IS_THOROUGH else 20
WORKLOAD = """
setup: [begin]
teardown: [end]
redirects: 1
grace: 1m
ops:
  begin: /begin
  end: /end
  login: {path: /login, form: {user: "u{{stanza}}"},
          capture: {token: {json: /token, required: true}}}
  page: {path: "/moved?{{token}}", verify: {body: "{{token}}"}}
  assets: {parallel: [style, script]}
  style: "/style?{{token}}"
  script: "/script?{{token}}"
  pay: {path: "/pay?{{token}}", json: {note: "{{text(20KiB)}}"},
        verify: {json: {/token: "{{token}}"}}}
phases:
  - {users: 2, cycles: 12, once: [login],
     journeys: {browse: [page, assets], buy: [page, pay]}}
"""


class Shop:
    """Arms the fault for the time between `setup` and `teardown`."""

    def __init__(self, injector, case):
        self._injector, self._case = injector, case
        self.counts, self.answered, self.mistakes = None, 0, []

    def __call__(self, connection, asked):
        connection.read_body(asked)
        path, _, token = asked.target.partition("?")
        if path in ("/begin", "/end"):
            self.counts = self._injector.tell(self._case.order if path == "/begin" else "disarm")
            return connection.send(response(200, "Connection: close"))
        cookie = []
        if path == "/login":
            token = secrets.token_hex(8)
            cookie = [f"Set-Cookie: session={token}"]
        elif asked.get("Cookie") != f"session={token}":
            self.mistakes.append(f"{asked.line} came with {asked.get('Cookie')}")
        if path == "/moved":
            return connection.send(response(302, f"Location: /page?{token}"))
        self.answered += 1
        connection.send(response(200, CHUNKED, *cookie, body=None)
                        + chunk(json.dumps({"token": token})) + last_chunk())


def play(tmp_path, upstream, case):
    """Returns the chances that each fault had, and how many ops failed."""
    with contextlib.ExitStack() as cleanups:
        injector = Injector(cleanups)
        shop = Shop(injector, case)
        with injector.options() as options:
            done = run_weft("load", upstream(shop).url, "-f", write_workload(tmp_path, WORKLOAD),
                            "--json", "-", "--workers", 1 + case.seed % 2, **options)
    assert not shop.mistakes, case
    if case.fault == "shortage" and not done.stdout:
        assert "out of memory" in done.stderr, (case, done.returncode, done.stderr)
        return shop.counts, 1
    assert done.returncode in (0, 1), (case, done.stderr)
    ops = json.loads(done.stdout)["ops"]
    assert ops["ok"] <= shop.answered <= ops["ok"] + 2 * ops["failed"] + 2 * shop.counts["strikes"]
    assert shop.counts["strikes"] or ops["ok"] == ops["total"] == shop.answered, (case, done.stderr)
    return shop.counts, ops["failed"]


@pytest.mark.parametrize("fault", ["reset", "shortage"])
def test_a_journey_outlives_a_fault(tmp_path, upstream, fault):
    chances = play(tmp_path, upstream, Case("journeys", 0))[0][fault]
    turns = range(0, chances, 1 + chances // MOST_TURNS)
    assert sum(play(tmp_path, upstream, Case("journeys", FIRST_SEED + number, fault, turn))[1]
               for number, turn in enumerate(turns))
