"""The configuration of the weft under test."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .channel import HOST
from .upstreams import Server

ACME_NAME = "soak.test"
LISTENERS = "plain", "tls", "tcp", "journeys", "origin", "acme"
FILES, CACHED, BUFFERED, FASTCGI, TCP = "files", "cached", "buffered", "fastcgi", "tcp"


@dataclass
class Site:
    """The files and each upstream have two routes. Requests that their client may abandon take
    NAME-left, so that the counts of the other can be exact."""
    folder: Path
    identity: Path
    ports: Mapping[str, int]  # of LISTENERS, and of "admin"
    upstreams: Mapping[str, Sequence[Server]]
    acme: Mapping[str, str]
    has_http3: bool

    def _listener(self, name: str) -> object:
        tls: dict[str, object] = {"tls": {"certificates": str(self.identity)}}
        more: dict[str, dict[str, object]] = {
            "tls": tls, "tcp": {"tcp": TCP}, "acme": {"tls": {"acme": [ACME_NAME]}},
            "journeys": {**tls, "http3": self.has_http3}}
        return more.get(name, {}) | {"name": name, "address": f"{HOST}:{self.ports[name]}"}

    def _upstream(self, name: str, is_varied: bool) -> object:
        settings: dict[str, object] = {"pool": {"idle_timeout": "900ms" if is_varied else "1s"}}
        if name == "origin":
            return settings | {"servers": f"{HOST}:{self.ports[name]}"}
        first = self.upstreams[name][0]
        if first.tls:
            settings["tls"] = {"ca": str(self.identity)}
        if name == BUFFERED:
            settings["buffer"] = True
        settings["protocol"] = "http1" if first.protocol == "websocket" else first.protocol
        return settings | {"servers": [server.url for server in self.upstreams[name]]}

    def _route(self, name: str, source: str, generation: int) -> object:
        headers = {"X-Generation": str(generation)}
        route = {"name": name, "match": {"prefix": f"/{name}/"},
                 "headers": {"response": {"set": headers}}}
        if source == FILES:
            headers["X-Plan"] = "${header.X-Plan}"
            return {**route, "files": str(self.folder / FILES), "strip_prefix": True}
        if len(self.upstreams[source]) > 1:
            route |= {"retries": "3", "hedge": "20ms"}
        return {**route, "proxy": source, "cache": source == CACHED}

    def configuration(self, generation: int) -> dict[str, object]:
        """Each generation has new routes. Some replace upstreams or the ACME account, or resize
        the cache."""
        return {
            "admin": f"{HOST}:{self.ports['admin']}",
            "access_log": os.devnull,
            "acme": {**self.acme, "email": f"{generation // 5}@{ACME_NAME}"},
            "cache": {"size": "4MiB" if generation % 8 < 4 else "6MiB"},
            "buffers": {"memory": "1MiB"},
            "defaults": {"timeouts": {"connect": "30s"}},  # the upstreams may be short of CPU
            "listeners": [self._listener(name) for name in LISTENERS],
            "upstreams": {name: self._upstream(name, (generation + index) % 6 < 3)
                          for index, name in enumerate([*self.upstreams, "origin"])},
            "routes": [{"name": "origin", "match": {"listener": "origin"}, "origin": True},
                       {"name": "journeys", "match": {"listener": "journeys"}, "proxy": "origin"},
                       *(self._route(name + suffix, name, generation)
                         for name in (FILES, *self.upstreams) if name != TCP
                         for suffix in ("", "-left"))]}
