"""Types the manual's commands, as a reader would, in a folder that has the files that they name.

Each address becomes a free port of loopback, and where a command expects a server that the page
has not started, an origin stands in. A load run is checked as it is written, and then run briefly.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.access import password_line
from support.acme import Scripted, presented, unverified
from support.certificates import Authority
from support.file_roots import fill
from support.http1 import request
from support.php import php_fpm
from support.ports import free_port, is_listening
from support.tokens import Key, jwks
from support.tools import curl, mpirun, run_tool
from support.waiting import eventually
from support.weft import ROOT, WEFT, Config, Launcher, Weft, assert_no_trouble, run_weft

_ADDRESS = re.compile(r"(?:(https?)://)?(?:[\w.]+:(\d+)|(\d+)$|app\.internal)(.*)")
_PROXY_PORT, _ORIGIN_PORT, _TLS_PORT, _ADMIN_PORT = "8080", "8081", "8443", "9901"
_BRIEFLY = {"--warmup": "10ms", "--deadline": "15s"}  # a deadline could fail on a busy machine
_OUTPUTS = "--json", "--html", "--hlog", "--junit", "--markdown", "--log"

USER, PASSWORD = "ada", "secret"  # in users.htpasswd
ISSUER = Key()  # in jwks.json

_GREETING = b"Hello, World!"  # the origin's, so that one check fits every server
_CONFIGURATION = 'listeners: ${PORT:-8080}\nroutes: [{origin: true}]\n'
_LOG_LINE = '{"time":"2030-01-31T12:00:00.000Z","method":"GET","target":"/","route":"api"}\n'
_RECORDING = {"log": {"entries": [{
    "startedDateTime": "2030-01-31T12:00:00Z", "time": 1, "response": {"status": 200},
    "request": {"method": "GET", "url": "http://127.0.0.1:8080/"}}]}}
_WORKLOAD = """target: http://127.0.0.1:8080
params: {items: 10}
ops: {read: "/items/{{uniform(1, items)}}"}
"""


def take(words: list[str], flag: str, default: str | None = None) -> str | None:
    """Removes the flag and its value, and returns that."""
    if flag not in words:
        return default
    at = words.index(flag)
    words.pop(at)
    return words.pop(at)


def furnish(folder: Path, authority: Authority) -> None:
    """The files that examples name and do not make."""
    site = authority.localhost
    for name in "site", "site-ecdsa", "site-rsa", "weft":
        shutil.copy(site.cert, folder / f"{name}.pem")
        shutil.copy(site.key, folder / f"{name}.key")
    for name in "ca", "staff-ca", "internal-ca":
        shutil.copy(authority.cert, folder / f"{name}.pem")
    (folder / "wildcard-and-key.pem").write_bytes(site.cert.read_bytes() + site.key.read_bytes())
    (folder / "weft.yaml").write_text(_CONFIGURATION)
    (folder / "shop.yaml").write_text(_WORKLOAD)
    (folder / "users.csv").write_text("name\n" + "ada\n" * 20)
    (folder / "access.log").write_text(_LOG_LINE * 20)
    (folder / "shop.har").write_text(json.dumps(_RECORDING))
    (folder / "users.htpasswd").write_text(password_line(USER, PASSWORD))
    (folder / "jwks.json").write_text(jwks(ISSUER))
    fill(folder, dict.fromkeys(["index.html", "maintenance.html", "refused.html", "dist/index.html",
                                "dist/assets/index.html", "downloads/a.txt", "public/a.txt"],
                               _GREETING))
    shutil.copytree(ROOT / "docs/examples", folder / "docs/examples")
    for example in folder.glob("docs/examples/*.yaml"):
        text = re.sub(r"duration: \w+", "duration: 20ms", example.read_text())
        example.write_text(re.sub(r"\b(min|max|mean): (\d+)ms", r"\1: \2us", text))


class Reader:
    """Works in the current folder."""

    def __init__(self, launch: Launcher, authority: Authority,
                 cleanups: contextlib.ExitStack) -> None:
        self._launch, self._authority, self._cleanups = launch, authority, cleanups
        self._ports: dict[str, int] = {}  # from the manual's to the real ones
        self._served: Weft | None = None

    def run(self, program: str, *words: str) -> None:
        kind = words[0] if program in ("weft", "build/weft") else program
        runner = getattr(self, f"_run_{kind}", None)
        assert runner, f"no test runs {program} {' '.join(words)}"
        runner(list(words[1:] if kind != program else words))

    def reachable(self, word: str) -> str:
        """The word, with any address in it made one of this test's."""
        if not (address := _ADDRESS.fullmatch(word)):
            assert "://" not in word, f"no server stands in for {word}"
            return word
        scheme, port, rest = address[1] or "http", address[2] or address[3] or "443", address[4]
        if port == _ADMIN_PORT and port not in self._ports:
            self._run_serve(["weft.yaml"])
        if port not in self._ports:
            site = self._authority.localhost
            tls = ("--cert", site.cert, "--key", site.key) if scheme == "https" else ()
            self._ports[port] = self._launch.command("origin", *tls).port
        return f"{address[1] + '://' if address[1] else ''}127.0.0.1:{self._ports[port]}{rest}"

    def serve(self, config: Config, **servers: str) -> Weft:
        """Runs an example's configuration. `servers` has addresses for some of its upstreams."""
        listeners = config["listeners"] if isinstance(config["listeners"], list) else [{}]
        config["listeners"] = [
            {key: each[key] for key in each.keys() - {"address", "mode"}} if isinstance(each, dict)
            else {} for each in listeners]
        for name, upstream in config.get("upstreams", {}).items():
            upstream = upstream if isinstance(upstream, dict) else {}
            config["upstreams"][name] = {
                **upstream, "servers": servers.get(name) or self._stand_in(upstream)}
        for route in config["routes"]:
            if "php" in route:
                self._install(route["php"])
        if "tracing" in config:
            config["tracing"]["to"] = self.reachable(config["tracing"]["to"])
        has_acme = any("acme" in each.get("tls", {}) for each in config["listeners"])
        if has_acme:
            config["acme"] = {**config.get("acme", {}), **self._issuer()}
        weft = self._launch.serve({**config, "dns": {**config.get("dns", {}), "servers": []}},
                                  env={"SSL_CERT_FILE": "ca.pem"})
        if has_acme:
            eventually(lambda: any(presented(port, "localhost") for port in weft.ports))
        return weft

    def _issuer(self) -> dict[str, str]:
        """The settings of an authority on loopback, which stands in for the example's."""
        return self._cleanups.enter_context(contextlib.closing(Scripted(Path.cwd()))).config

    def _stand_in(self, upstream: Config) -> str:
        if upstream.get("protocol") == "fastcgi":
            return self._cleanups.enter_context(php_fpm(Path.cwd()))
        return self.reachable("https://app.internal" if "https:" in str(upstream) else "3000")

    @staticmethod
    def _install(php: Config) -> None:
        """Moves the application's roots under the current folder, and gives each a script."""
        for key in php.keys() & {"root", "remote_root"}:
            php[key] = fill(Path.cwd() / php[key].lstrip("/"),
                            {"index.php": b"<?php echo 'ran for ', $_SERVER['REQUEST_URI'];"})

    def _with_urls(self, words: list[str]) -> list[str]:
        assert any("://" in word for word in words), f"no URL to replace in {words}"
        return [self.reachable(word) if "://" in word else word for word in words]

    def _start(self, command: str, words: list[str], port: str) -> Weft:
        port = str(take(words, "--listen", port)).rpartition(":")[2]
        admin = take(words, "--admin")
        if "--domain" in words:  # of a flag that is given twice, the last value counts
            words = [*words, f"--redirect-from={free_port()}",
                     *(f"--acme-{key}={value}" for key, value in self._issuer().items())]
        weft = self._launch.command(command, *(word for word in words if word != "&"))
        if "--domain" in words:
            eventually(lambda: presented(weft.port, "localhost"))
        self._ports[port] = weft.port
        if command == "proxy" and not admin:
            self._ports[_ADMIN_PORT] = weft.admin_port
        tls = unverified() if {"--cert", "--self-signed", "--domain"} & set(words) else None
        assert weft.connect(tls=tls).ask(request()).body == _GREETING
        return weft

    def _run_origin(self, words: list[str]) -> None:
        self._start("origin", words, _ORIGIN_PORT)

    def _run_files(self, words: list[str]) -> None:
        self._start("files", words, _PROXY_PORT)

    def _run_proxy(self, words: list[str]) -> None:
        count = next((at for at, word in enumerate(words) if word[0] in "-&"), len(words))
        self._start("proxy", [*map(self.reachable, words[:count]), *words[count:]], _PROXY_PORT)

    def _run_serve(self, words: list[str]) -> None:
        if not words:
            return self._serve_the_default()
        words = [word for word in words if word != "&"]
        port, admin_port = free_port(), 0 if "--admin" in words else free_port()
        admin = ("--admin", f"127.0.0.1:{admin_port}") if admin_port else ()
        self._served = self._launch.start("serve", *words, *admin, ports=[port],
                                          admin_port=admin_port, env={"PORT": str(port)})
        self._ports[_ADMIN_PORT] = admin_port
        assert self._served.ask().status == 200

    def _serve_the_default(self) -> None:
        """No flag moves its ports."""
        ports = [int(port) for port in (_PROXY_PORT, _TLS_PORT, _ORIGIN_PORT, _ADMIN_PORT)]
        if any(map(is_listening, ports)):
            pytest.skip("a port of the built-in configuration is in use")
        weft = self._launch.start("serve", ports=ports[:-1], admin_port=ports[-1])
        assert weft.ask().body == weft.connect(1, unverified()).ask(request()).body != b""

    def _run_kill(self, words: list[str]) -> None:
        assert words == ["-HUP", "$pid"]
        self._run_serve(["weft.yaml"])
        assert self._served
        self._served.process.send_signal(signal.SIGHUP)
        self._served.await_metric("weft_config_reloads_total", 1, result="success")

    def _run_curl(self, words: list[str]) -> None:
        assert curl("--fail", *self._with_urls(words))

    def _run_protoc(self, words: list[str]) -> None:
        shutil.copy(ROOT / "tests/blackbox/support/shop.proto", ".")
        run_tool("protoc", *words)

    def _run_import(self, words: list[str]) -> None:
        file = Path(str(take(words, ">")))
        done = run_weft("import", *words, input="curl 'http://127.0.0.1:8080/'")
        assert done.returncode == 0, done.stderr
        file.write_text(done.stdout)

    def _run_check(self, words: list[str]) -> None:
        self._succeed("check", *words)

    def _succeed(self, *words: str) -> None:
        """Whether a threshold holds, or the generator keeps up, depends on the machine."""
        done = run_weft(*words)
        judges = {"--threshold", "--fail-if"} & set(words) or "Threshold " in done.stdout
        limited = "weft's own limit" in " ".join(done.stdout.split())
        assert done.returncode in (0, 3 if judges else 0, 1 if limited else 0), done
        assert not re.search(r"^Error", done.stdout, re.M), done.stdout
        for flag, path in zip(words, words[1:]):
            assert flag not in _OUTPUTS or os.path.getsize(path)

    def _aimed(self, words: list[str]) -> list[str]:
        if "-f" in words:
            workload = Path(words[words.index("-f") + 1]).read_text()
            words = [*words, *re.findall(r"^target: (\S+)", workload, re.M)]
        return self._with_urls(words)

    def _run_load(self, words: list[str]) -> None:
        words = self._aimed(words)
        if words[-1] == "&":
            return self._start_load(words[:-1])
        if {"--dry-run", "--trace"} & set(words):
            return self._succeed("load", *words)
        assert "--sweep" in words or run_weft("load", *words, "--dry-run", 1).returncode == 0
        take(words, "-d")
        take(words, "-n")
        for flag, value in _BRIEFLY.items():
            words += [flag, value] if take(words, flag) else []
        length = ["-d", "10ms", "-c", "4"] if "--find-max" in words else ["-n", "20"]
        self._succeed("load", *words, *length)

    def _start_load(self, words: list[str]) -> None:
        port = self._ports[str(take(words, "--admin")).rpartition(":")[2]] = free_port()
        self._cleanups.enter_context(self._loading(*words, "--admin", f"127.0.0.1:{port}"))
        eventually(lambda: is_listening(port) and
                   json.loads(curl(f"http://127.0.0.1:{port}/controls"))["phase"], "the phase")

    @contextlib.contextmanager
    def _loading(self, *words: str) -> Iterator[None]:
        with subprocess.Popen([WEFT, "load", *words], stdout=subprocess.DEVNULL,
                              stderr=subprocess.PIPE, text=True) as process:
            try:
                yield
            finally:
                process.terminate()
            assert_no_trouble(process.communicate()[1])
        assert process.returncode == 130

    def _run_mpirun(self, words: list[str]) -> None:
        count = int(str(take(words, "-n")))
        assert words.pop(0) == "weft" and take(words, "--start-at")
        mpirun(count, WEFT, *self._aimed(words), "-n", 20, "--start-at", int(time.time()))

    def _results(self, pattern: str) -> list[str]:
        """The files that the shell would give. Those that are missing are made first."""
        if not any(Path().glob(pattern)):
            for number in "012" if "*" in pattern else re.findall(r"\d|$", pattern)[:1]:
                count = 3 if "*" in pattern else 2
                shard = ["--shard", f"{number}/{count}"] if pattern.startswith("shard") else []
                self._succeed("load", *self._aimed(["-f", "shop.yaml"]), "-n", "20", *shard,
                              f"--{pattern[-4:]}", pattern.replace("*", number))
        return sorted(map(str, Path().glob(pattern)))

    def _with_results(self, words: list[str]) -> list[str]:
        return [each for before, word in zip(["", *words], words)
                for each in (self._results(word) if word.endswith((".json", ".hlog"))
                             and before not in ("--json", "--hlog") else [word])]

    def _run_report(self, words: list[str]) -> None:
        self._succeed("report", *self._with_results(words))

    def _run_compare(self, words: list[str]) -> None:
        self._succeed("compare", *self._with_results(words))

    def _run_java(self, words: list[str]) -> None:
        assert re.search(r"Total count *= *20\b", run_tool("java", *self._with_results(words)))


@pytest.fixture(name="folder")
def folder_fixture(tmp_path: Path, authority: Authority, monkeypatch: pytest.MonkeyPatch) -> Path:
    furnish(tmp_path, authority)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PORT", raising=False)
    monkeypatch.setenv("PASSWORD", PASSWORD)
    return tmp_path


@pytest.fixture(name="reader")
def reader_fixture(folder: Path, launch: Launcher, authority: Authority) -> Iterator[Reader]:
    with contextlib.ExitStack() as cleanups:
        yield Reader(launch, authority, cleanups)
