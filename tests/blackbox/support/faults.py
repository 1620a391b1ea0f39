"""weft_faulty (see tests/faults) as a proxy, and the cases that are run through it."""

import contextlib
import dataclasses
import functools
import json
import os
import random
import signal
import socket
import ssl
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from support.certificates import Authority, secured
from support.fault_traffic import SCENARIOS, Client, Scenario, Server
from support.upstream import Upstream
from support.waiting import PATIENCE, eventually, settled
from support.weft import ROOT, Config, Launcher

WEFT_FAULTY = os.path.abspath(os.environ.get("WEFT_FAULTY") or ROOT / "build/test/weft_faulty")

IS_THOROUGH = "WEFT_FAULT_SEEDS" in os.environ
FIRST_SEED, LAST_SEED = map(int, os.environ.get("WEFT_FAULT_SEEDS", "1-100").split("-"))

FAULTS = "cancel", "deadline", "shutdown", "reset", "shortage", "openssl"
HELD = "fibers", "buffers", "leases", "multishots", "descriptors"
POLICIES = {
    "once": {},
    "retry": {"retries": {"attempts": 3, "when": ["connect", "reset", "5xx"], "backoff": "1ms"}},
    "hedge": {"hedge": "1ms"},
}
NO_TURN = 1 << 40

Counts = dict[str, int]


@dataclasses.dataclass(frozen=True)
class Case:
    """The fault strikes at its chance number `turn`. The seed chooses all else."""
    scenario: str
    seed: int
    fault: str = FAULTS[0]
    turn: int = NO_TURN

    def __str__(self) -> str:
        return f"{self.scenario},{self.seed},{self.fault},{self.turn}"

    @staticmethod
    def parse(text: str) -> "Case":
        scenario, seed, fault, turn = text.split(",")
        return Case(scenario, int(seed), fault, int(turn))

    @property
    def is_warm(self) -> bool:
        """Whether its connections have carried enough requests to use multishot receives."""
        return self.seed % 2 == 1

    @property
    def clients(self) -> int:
        return 3 if self.seed % 8 >= 6 else 1

    @property
    def order(self) -> str:
        dice = random.Random(self.seed)
        noise = dice.choice((0, 2, 4, 16))
        is_allocation = self.fault in ("shortage", "openssl")
        burst = dice.choice((1, 1, 2, 5)) if is_allocation else 1
        return f"arm {self.seed} {noise} {self.fault} {self.turn} {burst}"


class Injector:
    """The line to the injector in one process."""

    def __init__(self, cleanups: contextlib.ExitStack) -> None:
        ours, self._theirs = map(cleanups.enter_context, socket.socketpair())
        self._orders = cleanups.enter_context(ours.makefile("rw"))

    @contextlib.contextmanager
    def options(self) -> Iterator[dict[str, Any]]:
        """For starting the process."""
        with self._theirs:
            yield {"executable": WEFT_FAULTY, "pass_fds": [self._theirs.fileno()],
                   "env": {"WEFT_FAULTS_FD": str(self._theirs.fileno())}}

    def tell(self, order: str) -> Counts:
        """The answer has each fault's chances since the last `arm`, and the tallies."""
        print(order, file=self._orders, flush=True)
        answer = self._orders.readline()
        assert answer, "weft has died"
        return json.loads(answer)


class Bench:
    """Upstreams that speak HTTP/2 or TLS are a second weft, before the same server."""

    scenarios = SCENARIOS

    def __init__(self, launch: Launcher, upstream: Callable[..., Upstream], authority: Authority,
                 cleanups: contextlib.ExitStack) -> None:
        self._server = Server()
        self._threads = cleanups.enter_context(ThreadPoolExecutor())
        self._tls = authority.client_context()
        self._tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        self.cases = self._strikes = 0

        config = self._set_up(launch, upstream, authority, cleanups)
        self._injector = Injector(cleanups)
        self.tell = self._injector.tell
        with self._injector.options() as options:
            self.weft = launch.serve({
                "listeners": [{}, secured(authority.localhost)],
                "access_log": os.devnull,
                "routes": [{"match": {"prefix": f"/{name}/{policy}"}, "proxy": name, **settings}
                           for name in config["upstreams"]
                           for policy, settings in POLICIES.items()],
                **config,
            }, **options)
        self._at_rest = self._find_rest()

    def _set_up(self, launch: Launcher, upstream: Callable[..., Upstream], authority: Authority,
                _: contextlib.ExitStack) -> Config:
        """Starts the upstreams, and returns the part of the configuration that leads to them."""
        app = {"servers": [upstream(self._server).address], "ejection": False}
        plain, secure = launch.serve({"listeners": [{}, secured(authority.localhost)],
                                      "upstreams": {"app": app}, "routes": [{"proxy": "app"}],
                                      "workers": 1}).ports
        https = {"servers": [f"https://127.0.0.1:{secure}"], "tls": {"ca": authority.cert}}
        upstreams = {"h1": app, "h1-tls": https, "h2-tls": {**https, "protocol": "h2"},
                     "h2": {"servers": [f"127.0.0.1:{plain}"], "protocol": "h2"}}
        return {"upstreams": {name: {**settings, "concurrency": 16, "ejection": False}
                              for name, settings in upstreams.items()}}

    def run(self, case: Case) -> Counts:
        """Returns the chances that each fault had."""
        with self._checked(f"To replay: WEFT_FAULT_CASE={case} scripts/test test_faults"):
            return self._play(case)

    def change_during(self, case: Case, change: Callable[[], None]) -> bool:
        """Makes the change while a request is held. Returns whether the request had that wait."""
        scenario = self.scenarios[case.scenario]
        with (self._checked(f"The case: {case}"),
              contextlib.closing(self._client(scenario)) as client):
            strikes = self.tell(case.order)["strikes"]
            asking = self._threads.submit(client.ask, scenario)
            eventually(lambda: asking.done() or self.tell("count")["strikes"] > strikes, "a hold")
            if is_held := self.tell("count")["strikes"] > strikes:
                change()
            self.tell("disarm")
            failures = [each for each in asking.result() if not self._excuses(scenario, each)]
            assert not failures, "a change has failed a request"
        return is_held

    def _excuses(self, scenario: Scenario, failure: str) -> bool:
        """Whether a change that is made during the request may rightly fail it so."""
        return False

    def _reloads(self) -> int:
        return self.weft.log.count(" is serving") + self.weft.log.count(" keeps serving")

    def _reload(self) -> None:
        """By a signal, since a fault could strike a request to the admin port."""
        before = self._reloads()
        self.weft.process.send_signal(signal.SIGHUP)
        eventually(lambda: self._reloads() > before, "the reload to end")

    @contextlib.contextmanager
    def _checked(self, note: str) -> Iterator[None]:
        """Around a case, which must leave nothing behind. A failure gets the note."""
        self.cases += 1
        try:
            yield
            self._await_rest()
            assert not self._server.mistakes
        except Exception as error:
            error.add_note(note)
            raise
        finally:
            with contextlib.suppress(AssertionError, OSError):
                self.tell("disarm")

    def strike(self, scenario: str, fault: str, most_turns: int) -> None:
        """At each of the fault's chances, or at some that are spread over them all."""
        def run(case: Case) -> Counts:
            with self._checked(f"In the case {case}"):
                return self._play(case)
        chances = run(Case(scenario, 0))[fault]
        step = 1 + chances // most_turns
        for turn in range((FIRST_SEED - 1) % step, chances, step):
            run(Case(scenario, FIRST_SEED - 1 + turn, fault, turn))

    @functools.cache
    def chances(self, scenario: str, is_warm: bool) -> Counts:
        return self.run(Case(scenario, seed=int(is_warm)))

    def _client(self, scenario: Scenario) -> Client:
        return Client(self.weft.ports[scenario.tls], self._tls if scenario.tls else None)

    def _ask_at_once(self, clients: list[Client], scenario: Scenario) -> list[str]:
        others = [self._threads.submit(client.ask, scenario) for client in clients[1:]]
        return sum((other.result() for other in others), clients[0].ask(scenario))

    def _play(self, case: Case) -> Counts:
        scenario = self.scenarios[case.scenario]
        small = Scenario(scenario.client if scenario.client in ("h2", "h3") else "h1",
                         upstream=scenario.upstream)
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(contextlib.closing(self._client(scenario)))
                       for _ in range(case.clients)]
            self.tell("disarm")
            stack.callback(self.tell, "disarm")
            for _ in range(4 if case.is_warm else 0):
                assert not self._ask_at_once(clients, small), "a request before the fault failed"

            self.tell(case.order)
            failures = self._ask_at_once(clients, scenario)
            counts = self.tell("disarm")
            has_struck, self._strikes = counts["strikes"] > self._strikes, counts["strikes"]
            assert has_struck or not failures, "noise has failed a request"
            if case.fault in ("cancel", "deadline"):
                assert len(failures) <= 1, "a request has taken others with it"

            # What the fault has left in a connection or a pool would reach these.
            failures = self._ask_at_once(clients, small)
            assert has_struck or not failures
        return counts

    def _held(self) -> Counts:
        counts = {**self.tell("settle"), "descriptors": self.weft.descriptor_count()}
        return {name: counts[name] for name in HELD}

    def _find_rest(self) -> Counts:
        """OpenSSL sets much up at its first use, and does not try again if that fails."""
        with contextlib.closing(self._client(SCENARIOS["tls"])) as client:
            for upstream in "h1-tls", "h2-tls":
                assert not client.ask(Scenario(upstream=upstream))
        return settled(self._held, quiet=0.2)

    def _await_rest(self) -> None:
        give_up = time.monotonic() + PATIENCE
        while (held := self._held()) != self._at_rest:
            assert time.monotonic() < give_up, f"weft holds {held}, and not {self._at_rest}"
            time.sleep(0.001)
