"""A file's bytes: unpacked, within the limits, and as UTF-8."""

import codecs
import gzip
import io
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ratefit.data.reading.options import way_out
from ratefit.errors import RatefitError

MEGABYTE = 2**20
# A packed file may grow to the larger of these. Tables of real data grow 3 to 30 times.
FREE_BYTES = 256 * MEGABYTE
MOST_GROWTH = 200
MOST_BYTES = 4096 * MEGABYTE
LARGE_BYTES = 4 * MEGABYTE
SNAPSHOT_BYTES = 32 * MEGABYTE  # a larger file is not copied for the sake of columns that may be wanted later
BYTES_A_ROW = 50  # roughly, for judging the size of a job
BLOCK_BYTES = 2**18  # stays in the processor's cache
WINDOWS_NOTE = "Took the text to be Windows-1252."
GZIP, PARQUET, ZIP, OLD_EXCEL = b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def file_bytes(path: Path) -> bytes:
    try:
        status = path.stat()
        if not (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
            raise RatefitError("It is not a file. Give the name of a CSV, TSV, Excel or Parquet file.")
        data = path.read_bytes()
    except OSError as error:
        raise RatefitError(f"{error.strerror}. Check the file's name and folder.") from error
    return _gunzipped(data) if data.startswith(GZIP) else data


def start_of_large_file(path: Path, *, is_kept: bool) -> bytes | None:
    """The first lines of a file that is better parsed where it lies than copied into memory."""
    try:
        if not path.is_file() or path.stat().st_size < (SNAPSHOT_BYTES if is_kept else LARGE_BYTES):
            return None
        start = next(blocks(path), b"")
    except OSError:
        return None
    return start[: start.rfind(b"\n") + 1]


def size_of(source: bytes | Path) -> int:
    return source.stat().st_size if isinstance(source, Path) else len(source)


def blocks(source: bytes | Path) -> Iterator[bytes]:
    with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as stream:
        while block := stream.read(BLOCK_BYTES):
            yield block


def last_line(path: Path) -> bytes:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - BLOCK_BYTES, 0))
        return stream.read().rstrip(b"\r\n").rpartition(b"\n")[2]


def check_growth(packed: int, unpacked: int) -> None:
    if unpacked > MOST_BYTES:
        raise RatefitError(f"It unpacks to more than {MOST_BYTES // 2**30} GB, which is the limit. Unpack it first.")
    if unpacked > max(FREE_BYTES, MOST_GROWTH * packed):
        raise RatefitError(
            f"It unpacks to more than {FREE_BYTES // MEGABYTE} MB and more than {MOST_GROWTH} times its size, which "
            "is the limit. If that is right, save it as a plain CSV file."
        )


@contextmanager
def unpacking() -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise RatefitError(f"The gzip file is damaged or cut short ({error}). Get a new copy.") from error


def _gunzipped(data: bytes) -> bytes:
    unpacked = io.BytesIO()
    with unpacking(), gzip.open(io.BytesIO(data)) as stream:
        while block := stream.read(4 * MEGABYTE):
            unpacked.write(block)
            check_growth(len(data), unpacked.tell())
    return unpacked.getvalue()


def not_text(encoding: str | None) -> RatefitError:
    return RatefitError(
        f"It is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as CSV UTF-8, or name its "
        f"encoding, as in {way_out('encoding', 'cp1250')}."
    )


def is_utf8(data: bytes | memoryview) -> bool:
    with suppress(UnicodeError):
        str(data, "utf-8")
        return True
    return False


def as_utf8(data: bytes, encoding: str | None, notes: list[str]) -> bytes:
    if encoding is None and (data.isascii() or is_utf8(data)):
        return data.removeprefix(codecs.BOM_UTF8)  # nothing to convert
    from charset_normalizer import from_bytes

    # Listed in full, the world's code pages fit a few accented letters equally well, and the choice is a toss-up.
    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    matches = from_bytes(data, cp_isolation=encodings, threshold=float("inf"), preemptive_behaviour=False)
    # Nearly all bytes are valid Windows-1252, so it comes last however natural its text looks.
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is None:
        raise not_text(encoding)
    if encoding is None and match.encoding == "cp1252":
        notes.append(WINDOWS_NOTE)
    return data if match.encoding == "utf_8" and not match.bom else str(match).removeprefix("\ufeff").encode()
