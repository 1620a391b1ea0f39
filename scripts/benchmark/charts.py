"""weft's cost as a multiple of the best peer's, drawn as SVG."""

from pathlib import Path

COLOURS = ("#3b6ea5", "#d9730d", "#2e8b57", "#a23b72", "#6b6b6b")


def write(path: Path, width: int, height: int, *shapes: str) -> None:
    path.write_text("\n".join((
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        'font-family="sans-serif" font-size="12"><rect width="100%" height="100%" fill="white"/>',
        *shapes, "</svg>\n")))


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = "black") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def line(points: list[tuple[float, float]], colour: str, width: int = 1) -> str:
    return (f'<polyline points="{" ".join(f"{x:.0f},{y:.0f}" for x, y in points)}" '
            f'fill="none" stroke="{colour}" stroke-width="{width}"/>')


def draw_bars(ratios: dict[str, float], path: Path) -> None:
    left, scale, pitch = 90, 400 / max(1.2, *ratios.values()), 22
    bottom = 30 + pitch * len(ratios)
    bars = (text(left - 8, y + 12, name, "end")
            + f'<rect x="{left}" y="{y}" width="{value * scale:.0f}" height="16" '
              f'fill="{COLOURS[0]}"/>' + text(left + 6, y + 12, f"{value:.2f}", colour="white")
            for y, (name, value) in zip(range(30, bottom, pitch), ratios.items()))
    write(path, 520, bottom + 24, text(left, 18, "The cost of weft; shorter is better"), *bars,
          line([(left + scale, 26), (left + scale, bottom)], "black"),
          text(left + scale, bottom + 14, "the best peer", "middle"))


def draw_curves(curves: dict[str, dict[str, float]], path: Path) -> None:
    """Every curve has the same sizes, and each size is about twice the one before."""
    left, right, top, bottom = 45, 605, 35, 295
    sizes = list(next(iter(curves.values())))
    highest = max(1.2, *(ratio for curve in curves.values() for ratio in curve.values()))
    xs = [left + (right - left) * index / (len(sizes) - 1) for index in range(len(sizes))]

    def y_of(ratio: float) -> float:
        return bottom - (bottom - top) * ratio / highest

    shapes = [text(left, 18, "The cost of weft by the size of the body; lower is better"),
              *(text(x, bottom + 18, size, "middle") for x, size in zip(xs[::2], sizes[::2]))]
    for level in (step / 4 for step in range(int(4 * highest) + 1)):
        shapes += [text(left - 8, y_of(level) + 4, f"{level:.2f}", "end"),
                   line([(left, y_of(level)), (right, y_of(level))],
                        "black" if level == 1 else "#dddddd")]
    shapes.append(text(right + 10, y_of(1) + 4, "the best peer"))
    for index, ((name, curve), colour) in enumerate(zip(curves.items(), COLOURS)):
        shapes += [line(list(zip(xs, map(y_of, curve.values()))), colour, 2),
                   text(right + 10, y_of(0.75) + 18 * index, name, colour=colour)]
    write(path, 740, bottom + 30, *shapes)
