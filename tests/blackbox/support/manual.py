"""The README and the pages of docs/, and the blocks of code in them."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from support.weft import ROOT

DOCS = ROOT / "docs"


def name_of(path: Path) -> str:
    """A page's path from docs/."""
    return os.path.relpath(path, DOCS)


PAGES = {name_of(path): path for path in [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]}

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
_LOOP = re.compile(r"^for (\w+) in (.*?); do\n(.*?)^done$", re.M | re.S)


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self) -> str:
        return f"{self.page}:{self.line}"

    def commands(self) -> list[list[str]]:
        """The words of each, with loops unrolled. An operator but && stays as a word."""
        script = _LOOP.sub(
            lambda loop: "".join(loop[3].replace(f"${loop[1]}", each) for each in loop[2].split()),
            self.text.replace("\\\n", " "))
        return [words for line in re.split(r"\n|&&", script) if (words := words_of(line))]


def words_of(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def page(name: str) -> str:
    return PAGES[name].read_text()


def prose(name: str) -> str:
    return _FENCED.sub("", page(name))


BLOCKS = [Block(name, found.string.count("\n", 0, found.start()) + 1, *found.groups())
          for name in PAGES for found in _FENCED.finditer(page(name))]


def blocks(language: str) -> list[Block]:
    return [block for block in BLOCKS if block.language == language]
