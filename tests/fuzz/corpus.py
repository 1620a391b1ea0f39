"""Usage: corpus.py pack|unpack ARCHIVE FOLDER

libFuzzer keeps a file for each input. The repository keeps a corpus as one gzip file, in which each
input follows two bytes of length, the high one first."""

import gzip
import hashlib
import sys
from pathlib import Path


def pack(archive: Path, folder: Path) -> None:
    inputs = sorted((file.read_bytes() for file in folder.iterdir()), key=lambda data: data[2:])
    packed = b"".join(len(data).to_bytes(2, "big") + data for data in inputs)
    archive.write_bytes(gzip.compress(packed, mtime=0))


def unpack(archive: Path, folder: Path) -> None:
    with gzip.open(archive) as packed:
        while length := packed.read(2):
            data = packed.read(int.from_bytes(length, "big"))
            (folder / hashlib.sha1(data).hexdigest()).write_bytes(data)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("pack", "unpack"):
        sys.exit(__doc__)
    (pack if sys.argv[1] == "pack" else unpack)(Path(sys.argv[2]), Path(sys.argv[3]))
