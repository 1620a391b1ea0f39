"""The weft under test: its process and its admin port."""

import asyncio
import contextlib
import http.client
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

from .channel import HOST
from .configuration import Site
from .faults import Fault, require

PATIENCE_S = 30
_ALARMS = re.compile(r".*(Sanitizer|runtime error:|is stuck in|wake-up was lost).*")


class Metrics:
    def __init__(self, text: str) -> None:
        self._samples = re.findall(r"^(\w+)(\S*) (\S+)$", text, re.MULTILINE)

    def total(self, name: str, **labels: str) -> int:
        return round(sum(float(value) for family, found, value in self._samples if family == name
                         and all(f'{key}="{text}"' in found for key, text in labels.items())))


class Weft:
    def __init__(self, binary: str, site: Site) -> None:
        self.binary, self.site = binary, site
        self.generation = 0
        self._config, self._log = site.folder / "weft.yaml", site.folder / "weft.log"

    def _configure(self, generation: int, **more: object) -> None:
        self._config.write_text(json.dumps(self.site.configuration(generation) | more))

    async def start(self, cleanups: contextlib.ExitStack) -> None:
        self._configure(self.generation)
        with self._log.open("w") as log:
            self._process = cleanups.enter_context(subprocess.Popen(
                [self.binary, "serve", "--workers", "2", self._config], stdout=log, stderr=log))
        cleanups.callback(self._process.kill)
        self._proc = Path(f"/proc/{self._process.pid}")
        for _ in range(PATIENCE_S * 20):
            self.require_alive()
            with contextlib.suppress(Fault):
                if (await self._ask_admin("GET", "/readyz"))[0] == 200:
                    return
            await asyncio.sleep(0.05)
        raise Fault("weft did not become ready")

    async def _ask_admin(self, method: str, path: str) -> tuple[int, str]:
        def ask() -> tuple[int, str]:
            admin = http.client.HTTPConnection(HOST, self.site.ports["admin"], timeout=PATIENCE_S)
            with contextlib.closing(admin):
                admin.request(method, path)
                response = admin.getresponse()
                return response.status, response.read().decode()

        try:
            return await asyncio.to_thread(ask)
        except (OSError, http.client.HTTPException) as error:
            raise Fault(f"{method} {path} on the admin port: {error!r}") from error

    async def metrics(self) -> Metrics:
        return Metrics((await self._ask_admin("GET", "/metrics"))[1])

    async def reload(self, is_valid: bool) -> None:
        self._configure(self.generation + 1, **({} if is_valid else {"mistake": True}))
        status, text = await self._ask_admin("POST", "/reload")
        require(status == (200 if is_valid else 422), f"a reload gave {status}: {text}")
        self.generation += is_valid

    def cpu_s(self) -> float:
        user, system = (self._proc / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def descriptors(self) -> Counter[str]:
        """By kind: socket, pipe, anon_inode or a path."""
        kinds: Counter[str] = Counter()
        for link in (self._proc / "fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                kinds[os.readlink(link).partition(":")[0]] += 1
        return kinds

    def last_words(self) -> str:
        """The end of its log, once a sanitizer has had time to finish a report."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.terminate()
            self._process.wait(3)
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-150:])

    def require_alive(self) -> None:
        require(self._process.poll() is None, f"weft ended with {self._process.returncode}")

    async def stop(self) -> None:
        self._process.terminate()
        try:
            status = await asyncio.to_thread(self._process.wait, PATIENCE_S)
        except subprocess.TimeoutExpired as error:
            raise Fault("weft did not stop on SIGTERM") from error
        if alarm := _ALARMS.search(self._log.read_text(errors="replace")):
            raise Fault(f"weft's log says: {alarm[0]}")
        require(status == 0, f"weft exited with {status}")
