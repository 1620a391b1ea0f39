"""After a fault in an order, weft says what failed, has stored nothing that is half written, holds
nothing more than before, and gets the certificate at its next attempt.

With WEFT_FAULT_SEEDS set, a fault strikes at far more of its chances.
"""

import contextlib
import json

import pytest
from cryptography import x509

from support.acme import Scripted, presented
from support.certificates import secured
from support.faults import IS_THOROUGH, Bench
from support.lifecycle import editing
from support.waiting import eventually

MOST_TURNS = 400 if IS_THOROUGH else 12


class AcmeBench(Bench):
    """Each case has a name of its own."""

    def _set_up(self, launch, upstream, authority, cleanups):
        return {**super()._set_up(launch, upstream, authority, cleanups),
                "acme": self._issuer.config,
                "listeners": [{}, secured(authority.localhost), {"tls": {"acme": ["first.test"]}}]}

    def __init__(self, issuer, *rest):
        self._issuer, self.failures = issuer, 0
        super().__init__(*rest)

    def _find_rest(self):
        eventually(lambda: presented(self.weft.ports[2], "first.test"))
        return super()._find_rest()

    def _order(self, name, attempt):
        """Another contact makes another account, which starts at once."""
        with editing(self.weft) as config:
            config["listeners"][2]["tls"]["acme"] = [name]
            config["acme"]["email"] = f"{attempt}@{name}"
        self._reload()

    def _play(self, case):
        name = f"case{self.cases}.test"
        strikes = self.tell(case.order)["strikes"]
        self._order(name, "first")
        eventually(lambda: any(f"{verb} a certificate for {name}" in self.weft.log
                               for verb in ("got", "cannot get")), "the order to end")
        counts = self.tell("disarm")
        if f"cannot get a certificate for {name}" in self.weft.log:
            assert counts["strikes"] > strikes, "noise has failed an order"
            self.failures += 1
            self._order(name, "second")
        served = eventually(lambda: presented(self.weft.ports[2], name), "a certificate")

        self._await_rest()
        folder = self._issuer.folder / "certificates" / name
        assert served == x509.load_pem_x509_certificate((folder / "certificate.pem").read_bytes())
        assert json.loads((folder / "schedule.json").read_text())["format"] == 1
        eventually(lambda: not list(folder.glob(".new-*")), "drafts to be removed")
        return counts


@pytest.mark.parametrize("fault", ["shortage", "disk",
                                   pytest.param("reset", marks=pytest.mark.threads)])
def test_an_order_recovers_from_a_fault(tmp_path, launch, upstream, authority, fault):
    with contextlib.ExitStack() as cleanups:
        issuer = cleanups.enter_context(contextlib.closing(Scripted(tmp_path)))
        bench = AcmeBench(issuer, launch, upstream, authority, cleanups)
        bench.strike("order", fault, MOST_TURNS)
        print(f"{bench.cases} cases, {bench.failures} failed orders")
        assert bench.failures
