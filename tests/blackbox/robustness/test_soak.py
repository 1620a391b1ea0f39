"""scripts/soak, for a few seconds."""

import os
import subprocess

from support.waiting import PATIENCE
from support.weft import ROOT, WEFT


def soak(*options: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([ROOT / "scripts/soak", "--seconds", "3", *options],
                          env={**os.environ, "WEFT": WEFT}, capture_output=True, text=True,
                          timeout=60 + PATIENCE)


def test_a_short_soak_passes() -> None:
    result = soak()
    assert result.returncode == 0, result.stdout + result.stderr
    assert "The soak passed." in result.stdout


def test_a_wrong_byte_fails_the_soak() -> None:
    result = soak("--flip-byte")
    assert result.returncode == 1, result.stdout + result.stderr
    assert "has a wrong byte" in result.stderr
