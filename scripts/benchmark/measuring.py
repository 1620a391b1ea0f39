"""Clients, and taking turns."""

import json
import random
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping
from statistics import median
from typing import Any, TypeVar

from servers import OTHER_CPU, WEFT, Server, on

T = TypeVar("T")

HEADERS = ("-H", "Accept: text/html,application/xhtml+xml,*/*;q=0.8", "-H", "Accept-Language: en",
           "-H", "Cookie: id=4f9d2c7be01a48c3b6d5e8f7a9c01234; consent=yes")
# Otherwise each OpenSSL would choose by its own defaults and the system's policy.
TLS = "--tls13-ciphers=TLS_AES_128_GCM_SHA256 --groups=X25519"


def output_of(command: list[str]) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True, timeout=120).stdout


def in_turns(rounds: int, subjects: Mapping[str, T],
             measure: Callable[[T], Any]) -> dict[str, list[Any]]:
    """Short turns in a random order give every subject the same share of the machine's moods. A
    first round warms up, and is dropped."""
    samples: dict[str, list[Any]] = {name: [] for name in subjects}
    for _ in range(rounds + 1):
        for name in random.sample(sorted(subjects), len(subjects)):
            samples[name].append(measure(subjects[name]))
    return {name: values[1:] for name, values in samples.items()}


def ratio(values: Iterable[float], others: Iterable[float]) -> float:
    return median(value / other for value, other in zip(values, others))


def ratio_to_best_peer(samples: Mapping[str, Iterable[float]]) -> float:
    return max(ratio(samples["weft"], values) for who, values in samples.items()
               if who not in ("weft", "floor"))


def cpu_per_request(server: Server, client: str, count: int, path: str = "/") -> float:
    """In microseconds. `client` is h2load or ab, with flags."""
    began = server.cpu_us()
    said = output_of(on(OTHER_CPU, *client.split(), "-n", count, *HEADERS,
                        server.url(TLS in client) + path))
    spent = server.cpu_us() - began
    if not re.search(rf"codes: {count} 2xx|requests: +{count}\nFailed requests: +0\nTotal", said):
        raise RuntimeError(f"not every request succeeded:\n{said}")
    return spent / count


def weft_load(cpus: str, url: str, flags: str, *more: str) -> Any:
    result = json.loads(output_of(
        on(cpus, WEFT, "load", "-t1", "--json=-", *flags.split(), *more, url)))
    if result["ops"]["failed"]:
        raise RuntimeError(f"requests failed: {result['errors']}")
    return result


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")
