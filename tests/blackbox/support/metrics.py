"""Prometheus's text format."""

import re

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def _unescape(value: str) -> str:
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


class Metrics:
    def __init__(self, text: str) -> None:
        self.text = text
        self._samples: list[tuple[str, dict[str, str], float]] = []
        for line in text.splitlines():
            if line and not line.startswith("#"):
                match = _SAMPLE.fullmatch(line)
                assert match, f"not a sample: {line}"
                labels = {key: _unescape(value) for key, value in _LABEL.findall(match[2] or "")}
                self._samples.append((match[1], labels, float(match[3])))

    def series(self, name: str, /, **wanted: object) -> list[tuple[dict[str, str], float]]:
        """The labels and value of each sample of `name` that has the wanted labels."""
        return [(labels, value) for sample, labels, value in self._samples
                if sample == name and all(labels.get(k) == str(v) for k, v in wanted.items())]

    def total(self, name: str, /, **wanted: object) -> float:
        return sum(value for _, value in self.series(name, **wanted))
