"""What the clients saw, and whether weft's counters agree."""

from collections import Counter
from dataclasses import dataclass, field

from .faults import require
from .subject import Metrics


@dataclass
class Ledger:
    sent: Counter[str] = field(default_factory=Counter)  # by route
    answered: Counter[tuple[str, str]] = field(default_factory=Counter)  # by route and status
    whole: Counter[str] = field(default_factory=Counter)  # by kind of client
    failed: Counter[str] = field(default_factory=Counter)  # by explanation
    reloads: Counter[str] = field(default_factory=Counter)  # by result
    longest_s: Counter[str] = field(default_factory=Counter)  # of connections, by protocol
    connections: Counter[str] = field(default_factory=Counter)  # by listener
    deaths: int = 0
    body_bytes: int = 0

    def compare(self, metrics: Metrics) -> None:
        def agree(least: int, most: int, name: str, **labels: str) -> None:
            counted = metrics.total(name, **labels)
            require(least <= counted <= most, f"{name}{labels or ''} is {counted}, and the "
                    f"clients make it {least}" + (f" to {most}" if most > least else ""))

        # weft may never see a request that is abandoned, and its client never sees the status.
        for route, sent in self.sent.items():
            answers = {status: n for (name, status), n in self.answered.items() if name == route}
            unknown = sent - sum(answers.values())
            agree(sent - unknown * route.endswith("-left"), sent,
                  "weft_requests_total", route=route)
            for status, count in answers.items():
                agree(count, count + unknown, "weft_requests_total", route=route, code=status)
        for listener, count in self.connections.items():
            agree(count, count, "weft_connections_total", listener=listener)
        # A client's reset can overtake the end of its handshake.
        finished = (self.connections["tls"]
                    - metrics.total("weft_tls_handshake_failures_total", listener="tls"))
        agree(finished, finished, "weft_tls_handshakes_total", listener="tls")
        for result, count in self.reloads.items():
            agree(count, count, "weft_config_reloads_total", result=result)
        agree(0, 0, "weft_sched_lost_wakeups_total")
