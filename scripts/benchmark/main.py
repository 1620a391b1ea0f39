"""Runs the benchmarks that its arguments name. scripts/bench is the way in."""

import argparse
import resource
from pathlib import Path

import behaviour
import cache
import charts
import cost
import grpc_calls
import journey
import replay
import sweep
import websocket
from measuring import heading, output_of
from servers import BUILD, MEASURED_CPU, on


def runtime(_rounds: int) -> None:
    heading("Step", "Time")
    print(output_of(on(MEASURED_CPU, BUILD / "bench_runtime")), end="")


TABLES = {"latency": behaviour.latency, "stealing": behaviour.stealing,
          "growth": behaviour.growth, "scraping": behaviour.scraping, "runtime": runtime,
          "zipf": cache.zipf, "journey": journey.report, "grpc": grpc_calls.report,
          "websocket": websocket.report, "replay": replay.report}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--chart", type=Path)
    parser.add_argument("--sweep-chart", type=Path)
    parser.add_argument("names", nargs="*", default=["cost", "sweep", *TABLES])
    options = parser.parse_intermixed_args()
    for name in set(options.names) - {"cost", "sweep", *TABLES, *cost.SCENARIOS}:
        parser.error(f"there is no table or row called {name}")
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")

    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    rows = [name for name in cost.SCENARIOS if {name, "cost"} & set(options.names)]
    if rows:
        ratios = cost.report(options.rounds, rows)
        if options.chart:
            charts.draw_bars(ratios, options.chart)
    if "sweep" in options.names:
        curves = sweep.report(options.rounds)
        if options.sweep_chart:
            charts.draw_curves(curves, options.sweep_chart)
    for name, table in TABLES.items():
        if name in options.names:
            table(options.rounds)


if __name__ == "__main__":
    main()
