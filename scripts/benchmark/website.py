"""A realistic site on weft and on nginx: HTTP/2 over TLS, 50 routes, a log and gzip, with files,
cache hits and proxied answers of many sizes."""

import contextlib
import random

import servers
from measuring import TLS, cpu_per_request, in_turns
from servers import FOLDER, OTHER_CPU, Server, free_port

ROOT = FOLDER / "website"
ROUTES = [(f"/{kind}{number}/", kind)
          for number, kind in zip(range(50), ("files", "cached", "api") * 17)]
# Sizes are log-normal round these medians. Pictures are not compressed.
CONTENTS = {"files": ((".css", 10_000), (".js", 20_000), (".jpg", 30_000), (".png", 5_000)),
            "cached": ((".html", 20_000), (".json", 3_000), (".jpg", 30_000)),
            "api": ((".html", 20_000), (".json", 2_000), (".json", 500), (".jpg", 30_000))}
TYPES = ("types { text/html html; text/css css; text/javascript js; application/json json; "
         "image/jpeg jpg; image/png png; }")
PROXY = ('proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; '
         "proxy_set_header X-Forwarded-For $remote_addr; proxy_buffer_size 64k; "
         "proxy_buffers 4 64k; proxy_max_temp_file_size 0;")


def write_site() -> list[str]:
    """Returns the paths, in a random order."""
    dice, paths = random.Random(1), []
    for prefix, kind in ROUTES:
        (ROOT / prefix.strip("/")).mkdir(parents=True, exist_ok=True)
        for number, (suffix, median) in enumerate(CONTENTS[kind] * 2):
            size = min(int(median * dice.lognormvariate(0, 1.2)), 1 << 20)
            paths.append(f"{prefix}{number}{suffix}")
            (ROOT / paths[-1].lstrip("/")).write_bytes(
                dice.randbytes(size) if suffix in (".jpg", ".png")
                else servers.prose(size, dice.randrange(100_000)))
    return dice.sample(paths, len(paths))


def weft(upstream: int) -> contextlib.AbstractContextManager[Server]:
    handlers: dict[str, dict[str, object]] = {
        "files": {"files": str(ROOT)}, "cached": {"proxy": "app", "cache": True},
        "api": {"proxy": "app"}}
    return servers.weft(
        [{"match": {"prefix": prefix}, "compress": True, **handlers[kind]}
         for prefix, kind in ROUTES],
        upstream, access_log={"to": str(FOLDER / "weft.log"), "format": "combined"})


def nginx(upstream: int) -> contextlib.AbstractContextManager[Server]:
    handlers = {"files": f"root {ROOT};", "cached": f"{PROXY} proxy_cache all;", "api": PROXY}
    locations = " ".join(f"location {prefix} {{ {handlers[kind]} }}" for prefix, kind in ROUTES)
    return servers.peer("nginx", upstream, extra=locations, edits={"access_log off;": (
        f"access_log @FOLDER@/nginx.log combined buffer=64k; {TYPES} open_file_cache max=1000; "
        "gzip on; gzip_comp_level 4; gzip_min_length 1024; "
        "gzip_types text/css text/javascript application/json; "
        "proxy_cache_path @FOLDER@/website-cache keys_zone=all:1m;")})


def serving(rounds: int) -> dict[str, list[float]]:
    paths = write_site()

    def visit(server: Server) -> float:
        (urls := FOLDER / "urls").write_text(
            "".join(f"{server.url(tls=True)}{path}\n" for path in paths))
        return cpu_per_request(
            server, f"h2load -c8 -m8 {TLS} -HAccept-Encoding:gzip -i{urls}", 8 * len(paths))

    application = (f"{TYPES} location ~ ^/cached {{ root {ROOT}; expires 1h; }} "
                   f"location ~ ^/api {{ root {ROOT}; }}")
    with servers.peer("nginx", free_port(), OTHER_CPU, application) as upstream, \
            weft(upstream.port) as ours, nginx(upstream.port) as theirs:
        return in_turns(rounds, {"weft": ours, "nginx": theirs}, visit)
