"""The manual says what the binary does."""

import pathlib
import re
import subprocess

ROOT = pathlib.Path(__file__).parents[2]


def test_reference_pages_are_current():
    result = subprocess.run([ROOT / "scripts/docs", "--check"], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
