"""The completion scripts, each in its own shell."""

import re
import shlex
import subprocess

import pytest

from support.waiting import PATIENCE
from support.weft import run_weft

BASH = """source ../script; COMP_WORDS=(weft "$@"); COMP_CWORD=$#
    _weft weft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    for reply in "${COMPREPLY[@]}"; do echo "$reply"; done"""

# zsh completes only on a terminal. Tab puts all the matches on the line, and weft prints them.
ZSH_SETUP = r"""PS1=; fpath=(${PWD:h} $fpath); autoload compinit; compinit -uD
    zstyle ':completion:*' completer _all_matches _complete
    zstyle ':completion:*' insert true
    bindkey '^I' complete-word
    weft() { print -rl -- "$@" >../words; exit }"""
ZSH = r"""zmodload zsh/zpty; ZDOTDIR=${PWD:h} zpty shell zsh -d
    zpty -w shell "weft $1"$'\t'
    while zpty -r shell >/dev/null; do :; done; cat ../words"""


def output_of(folder, *command):
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True,
                          env={"HOME": folder.parent, "PATH": "/usr/bin:/bin", "TERM": "xterm"},
                          timeout=PATIENCE).stdout.splitlines()


def in_bash(folder, line):
    (folder.parent / "script").write_text(run_weft("help", "completion").stdout)
    return output_of(folder, "bash", "-c", BASH, "bash", *line.replace("=", " = ").split(" "))


def in_zsh(folder, line):
    (folder.parent / "_weft").write_text(run_weft("help", "zsh").stdout)
    (folder.parent / ".zshrc").write_text(ZSH_SETUP)
    typed = line.split(" ")
    words = output_of(folder, "zsh", "-fc", ZSH, "zsh", line)[len(typed) - 1:]
    return [word for word in words if word != typed[-1]]


def in_fish(folder, line):
    (folder.parent / "script").write_text(run_weft("help", "fish").stdout)
    matches = output_of(folder, "fish", "-Nc", "set fish_function_path $__fish_data_dir/functions;"
                        f"source ../script; complete -C {shlex.quote(f'weft {line}')}")
    return [match.split("\t")[0] for match in matches]


@pytest.mark.parametrize("complete", [in_bash, in_zsh, in_fish])
@pytest.mark.parametrize("line, expected", [
    ("pro", ["proxy"]),
    ("help co", ["compare", "completion", "commands", "configuration"]),
    ("serve --wa", ["--watch"]),
    ("origin --watc", []),
    ("load --arrivals ", ["constant", "poisson"]),
    ("load --arrivals=p", ["poisson"]),
    ("load -t ", ["auto"]),
    ("import ", ["curl", "har"]),
    ("import har ", ["my file.yaml"]),
    ("load --duration ", []),
    ("load -f ", ["my file.yaml"]),
    ("serve --watch m", ["my file.yaml"]),
])
def test_a_shell_offers_what_may_come_next(tmp_path, complete, line, expected):
    (folder := tmp_path / "folder").mkdir()
    (folder / "my file.yaml").touch()
    offered = [re.sub(r"^--.*=", "", word) for word in complete(folder, line)]
    assert sorted(offered) == sorted(expected)
