"""weft_faulty before upstreams that change: by a reload, by DNS, or by their health."""

import contextlib
import time
from collections.abc import Callable

from support.certificates import Authority
from support.fault_traffic import Scenario
from support.faults import Bench, Case, Counts
from support.http1 import Connection, Message, response
from support.lifecycle import editing
from support.ports import free_port
from support.resolver import Resolver
from support.upstream import Upstream
from support.waiting import eventually
from support.weft import Config, Launcher

HOSTS = "127.0.0.2", "127.0.0.3"
UPSTREAMS = "h1", "h2"
UP = "weft_upstream_server_up"


class ChangingBench(Bench):
    """Each upstream has one name, which has one of HOSTS at a time. Look-ups and health checks run
    all the while, so what weft holds at rest is the least that it is seen to hold."""

    def _set_up(self, launch: Launcher, upstream: Callable[..., Upstream], _: Authority,
                cleanups: contextlib.ExitStack) -> Config:
        self._health, self._host, self._has_sickened = 200, HOSTS[0], False
        self._resolver = cleanups.enter_context(contextlib.closing(Resolver()))
        self._resolver.publish(f"app.test. 0 A {self._host}")
        ports = {name: free_port() for name in UPSTREAMS}
        servers = [upstream(self._answer, host=host, port=ports["h1"]) for host in HOSTS]
        launch.start("proxy", servers[0].address, "--admin", "off", "--workers", 1,
                     *(word for host in HOSTS for word in ("--listen", f"{host}:{ports['h2']}")),
                     ports=[ports["h2"]])
        checks = {"path": "/healthz", "interval": "15ms", "timeout": "10s", "healthy": 1,
                  "unhealthy": 1}
        return {
            "dns": {"servers": [self._resolver.address], "resolv_conf": "/dev/null",
                    "hosts_file": "/dev/null", "min_ttl": "25ms", "timeout": "100ms"},
            "upstreams": {name: {"servers": [f"app.test:{port}"], "health": checks,
                                 "concurrency": 16, "ejection": False,
                                 **({"protocol": "h2"} if name == "h2" else {})}
                          for name, port in ports.items()}}

    def _answer(self, connection: Connection, asked: Message) -> None:
        if asked.target == "/healthz":
            connection.send(response(self._health))
        else:
            self._server(connection, asked)

    def _find_rest(self) -> Counts:
        self._await_servers(up=1)
        samples = []
        for _ in range(200):
            samples.append(self._held())
            time.sleep(0.002)
        return {name: min(sample[name] for sample in samples) for name in samples[0]}

    def _await_servers(self, up: int) -> None:
        def are_as_awaited() -> bool:
            try:
                series = self.weft.metrics().series(UP)
            except (AssertionError, OSError, EOFError):
                return False  # the fault has struck the scrape
            states = [value for labels, value in series if labels["server"].startswith(self._host)]
            return states == [up] * len(UPSTREAMS)
        eventually(are_as_awaited, f"the servers at {self._host} to be {'up' if up else 'down'}")

    def reload(self, widely: bool = False) -> None:
        """Replaces the upstreams. A wide reload also opens a listener and a log, until the next."""
        with editing(self.weft) as config:
            for settings in config["upstreams"].values():
                settings["concurrency"] += 1
            config["listeners"][2:] = [{"address": f"127.0.0.1:{free_port()}"}] if widely else []
            config["access_log"] = "/dev/zero" if widely else "/dev/null"
        self._reload()

    def move(self) -> None:
        self._host = HOSTS[self._host == HOSTS[0]]
        self._resolver.publish(f"app.test. 0 A {self._host}")
        self._await_servers(up=1)

    def sicken(self) -> None:
        self._has_sickened = True
        for self._health, up in (503, 0), (200, 1):
            self._await_servers(up)

    def _excuses(self, scenario: Scenario, failure: str) -> bool:
        """A hold stops one fiber. Another, of a stream or of a hedge, may go on to look for a
        server while none is healthy."""
        has_other_fibers = scenario.client == "h2" or scenario.policy == "hedge"
        return self._has_sickened and has_other_fibers and "is healthy" in failure

    def strike_during(self, case: Case, change: Callable[[], None]) -> bool:
        """Returns whether the fault struck before the change was over."""
        with self._checked(f"The case: {case}"):
            self.tell(case.order)
            change()
            has_struck = self.tell("disarm")[case.fault] > case.turn
            self._await_service()
            self.reload()
            self._await_service()
        return has_struck

    def strike_at_rest(self, case: Case) -> None:
        """With no traffic, all chances are those of look-ups and health checks."""
        with self._checked(f"The case: {case}"):
            self.tell(case.order)
            eventually(lambda: self.tell("count")[case.fault] > case.turn, "the fault to strike")
            self.tell("disarm")
            self._await_service()

    def _await_service(self) -> None:
        """A check that a fault has failed takes its server out, until the next one."""
        for upstream in UPSTREAMS:
            with contextlib.closing(self._client(Scenario())) as client:
                eventually(lambda: not client.ask(Scenario(upstream=upstream)), "an answer")
