"""What a unary gRPC call costs weft and h2load. nginx gives every call the same answer."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from statistics import median

from journey import children_cpu_us
from measuring import heading, in_turns, output_of, ratio, row
from servers import FOLDER, MEASURED_CPU, OTHER_CPU, WEFT, on, peer

PROTO = Path(__file__).parents[2] / "tests/blackbox/support/shop.proto"
METHOD, CONNECTIONS, STREAMS = "shop.Items/Echo", 8, 16
FEW_CALLS, MANY_CALLS = 1_000, 200_000
WORD = "x" * 60
MESSAGE = b"\x18\x07\x72" + bytes([len(WORD)]) + WORD.encode()  # an_int32: 7, a_string: WORD
SERVICE = f"""location = /{METHOD} {{ error_page 405 =200 /message; alias @FOLDER@/message; }}
    location = /message {{ root @FOLDER@; default_type application/grpc; etag off;
                           open_file_cache max=1; add_trailer grpc-status 0; }}"""


def h2load(url: str, calls: int) -> None:
    said = output_of(on(MEASURED_CPU, "h2load", "-n", calls, "-c", CONNECTIONS, "-m", STREAMS,
                        "-d", FOLDER / "message", "-H", "content-type: application/grpc",
                        "-H", "te: trailers", "-H", "grpc-timeout: 30S", f"{url}/{METHOD}"))
    if not re.search(rf"codes: {calls} 2xx", said):
        raise RuntimeError(f"not every call succeeded:\n{said}")


def weft_with(number: object, **keys: object) -> Callable[[str, int], None]:
    def run(url: str, calls: int) -> None:
        call = {"method": METHOD, "descriptors": "shop.pb",
                "message": {"an_int32": number, "a_string": WORD}}
        (file := FOLDER / "grpc.yaml").write_text(
            json.dumps({"ops": {"echo": {"grpc": call, **keys}}}))
        result = json.loads(output_of(on(
            MEASURED_CPU, WEFT, "load", "-f", file, "-t1", "-n", calls, "-c", CONNECTIONS,
            "--streams", STREAMS, "--json=-", url)))
        if result["ops"]["ok"] != calls:
            raise RuntimeError(f"calls failed: {result['errors']}")
    return run


def cpu_per_call(run: Callable[[str, int], None], url: str) -> float:
    """In microseconds. A short run is taken off a long one, so that starting up does not count."""
    spent = []
    for calls in FEW_CALLS, MANY_CALLS:
        began = children_cpu_us()
        run(url, calls)
        spent.append(children_cpu_us() - began)
    return (spent[1] - spent[0]) / (MANY_CALLS - FEW_CALLS)


def report(rounds: int) -> None:
    output_of(["protoc", f"-I{PROTO.parent}", f"-o{FOLDER / 'shop.pb'}", PROTO.name])
    (FOLDER / "message").write_bytes(len(MESSAGE).to_bytes(5, "big") + MESSAGE)
    clients = {"h2load": h2load, "weft": weft_with(7),
               "weft, with a template and a check":
               weft_with("{{cycle}}", verify={"json": {"/an_int32": 7}})}
    with peer("nginx", 1, OTHER_CPU, SERVICE, {"@PORT@ backlog": "@PORT@ http2 backlog"}) as server:
        times = in_turns(rounds, clients, lambda run: cpu_per_call(run, server.url()))

    heading("Unary gRPC", "CPU time for a call", "Ratio to h2load")
    for name, each in times.items():
        row(name, f"{median(each):.2f} µs", f"{ratio(each, times['h2load']):.2f}")
