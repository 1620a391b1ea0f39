"""Spin tries every interleaving of the scheduler's models. Each FLAW_ in a model is a mistake that
the code could have made, and must be found: that shows what the check is able to see."""

import os
import re
import subprocess
from pathlib import Path

import pytest

MODELS = sorted((Path(__file__).parents[2] / "models").glob("*.pml"))
FLAWS = [(model, flaw) for model in MODELS
         for flaw in sorted(set(re.findall(r"FLAW_\w+", model.read_text())))]

pytestmark = pytest.mark.skipif(
    bool(os.environ.get("WEFT_SANITIZE") or os.environ.get("WEFT_IO")),
    reason="the models do not depend on the binary")


def explore(model, folder, *defines):
    def run(*command):
        return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True,
                              timeout=300).stdout

    run("spin", *defines, "-a", model)
    run("gcc", "-O0" if defines else "-O1", "-w", "-DSAFETY", "-o", "pan", "pan.c")
    return run("./pan", "-E", "-n", "-w22", "-m1000000")


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.stem)
def test_no_interleaving_goes_wrong(model, tmp_path):
    report = explore(model, tmp_path)
    print(report)
    assert "errors: 0" in report
    assert not re.search("not completed|depth too small|out of memory", report)


@pytest.mark.parametrize(("model", "flaw"), FLAWS, ids=[flaw for _, flaw in FLAWS])
def test_a_flaw_is_found(model, flaw, tmp_path):
    assert "assertion violated" in explore(model, tmp_path, f"-D{flaw}")
