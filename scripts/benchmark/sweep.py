"""CPU a proxied request beside the peers, for bodies from 1 KiB to 4 MiB."""

import contextlib
from collections.abc import Callable

import servers
from measuring import TLS, cpu_per_request, heading, in_turns, ratio_to_best_peer, row
from servers import FOLDER, OTHER_CPU, PEERS

KIB = 1 << 10
SIZES = [KIB << power for power in range(13)]
CHUNK_SIZE = 16 * KIB
BYTES_A_TURN = 100 << 20


def name_of(size: int) -> str:
    return f"{size >> 20} MiB" if size >> 20 else f"{size >> 10} KiB"


def clients(size: int) -> str:
    return f"h2load --h1 -c{64 if size <= 128 * KIB else 8}"


def uploading(size: int) -> tuple[str, str]:
    (body := FOLDER / "upload").write_bytes(bytes(size))
    return f"{clients(size)} -d{body}", "/"


# Each gives the client, and the path that it asks of weft's origin.
KINDS: dict[str, Callable[[int], tuple[str, str]]] = {
    "HTTP/1": lambda size: (clients(size), f"/?size={size}"),
    "HTTP/1 with TLS": lambda size: (f"{clients(size)} {TLS}", f"/?size={size}"),
    "HTTP/2 with TLS": lambda size: (f"h2load -c8 -m4 {TLS}", f"/?size={size}"),
    "Chunked": lambda size: (clients(size), f"/?size={size}&chunks={max(2, size // CHUNK_SIZE)}"),
    "Upload": uploading,
}


def report(rounds: int) -> dict[str, dict[str, float]]:
    """Returns weft's ratio to the best peer, by kind and by size."""
    curves: dict[str, dict[str, float]] = {kind: {} for kind in KINDS}
    heading("Body", *KINDS)
    with servers.weft([{"origin": True}], cpus=OTHER_CPU) as origin, \
            contextlib.ExitStack() as stack:
        subjects = {name: stack.enter_context(servers.proxy(name, origin.port))
                    for name in ("weft", *PEERS)}
        for size in SIZES:
            count = max(32, BYTES_A_TURN // (size + 32 * KIB))
            for kind, describe in KINDS.items():
                client, path = describe(size)
                curves[kind][name_of(size)] = ratio_to_best_peer(in_turns(
                    rounds, subjects, lambda server: cpu_per_request(server, client, count, path)))
            row(name_of(size), *(f"{curve[name_of(size)]:.2f}" for curve in curves.values()))
    return curves
