"""The files, folders and globs that data is read from, which an output must keep clear of."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

from ratefit.data.scanning.parquet import is_glob, is_several, parquet_files
from ratefit.data.sources import Source
from ratefit.data.table import Table
from ratefit.data.writing import as_path
from ratefit.errors import RatefitError


def with_their_files(paths: Iterable[Path]) -> Iterator[Path]:
    """Each path, and the files that a folder or a glob stands for now."""
    for path in map(as_path, paths):
        yield path
        with suppress(RatefitError):  # it may have none
            yield from parquet_files(path) if is_several(path) else ()


def input_paths(source: Source) -> list[Path]:
    """Empty for a frame, which does not say where it came from."""
    if isinstance(source, Table):
        return list(with_their_files(filter(None, [source.path])))
    if not source.files:
        return []
    named = Path(source.description).absolute()
    if os.path.exists(named) or is_glob(named):
        return [named, *source.files]
    # A list of files. Their folders count too, unless the work is being done there.
    folders = dict.fromkeys(file.parent for file in source.files)
    return [*(folder for folder in folders if not Path.cwd().is_relative_to(folder.resolve())), *source.files]


def check_apart(path: Path, inputs: Iterable[Path], *, holds: str = "") -> None:
    """Refuse an output that is, holds or lies in an input. If it is a folder, it `holds` files of such a name."""
    target = Path(os.path.realpath(path))
    for source in inputs:
        if is_glob(source):
            fault = "would be read next time as part of" if _matches(target, source, holds) else None
        elif not os.path.exists(source):
            continue
        elif any(_is_in(own, target) for own in (source.resolve(), source.parent.resolve() / source.name)):
            raise RatefitError(f"{source} is one of the inputs and would be overwritten. Choose another name.")
        else:
            fault = "is inside" if source.is_dir() and _is_in(target, source) else None
        if fault:
            raise RatefitError(f"{path} {fault} {source}, one of the inputs. Choose another place for it.")


def _is_in(inner: Path, outer: Path) -> bool:
    """Or is the same, however either is spelt."""
    return os.path.exists(outer) and any(os.path.exists(p) and outer.samefile(p) for p in (inner, *inner.parents))


def _matches(target: Path, pattern: Path, holds: str) -> bool:
    wanted = Path(os.path.realpath(pattern)).parts
    return _parts_match((target / holds).parts, wanted)


def _parts_match(parts: tuple[str, ...], wanted: tuple[str, ...]) -> bool:
    if not parts or not wanted:
        return parts == wanted
    if wanted[0] == "**":
        return _parts_match(parts, wanted[1:]) or _parts_match(parts[1:], wanted)
    return fnmatch(parts[0], wanted[0]) and _parts_match(parts[1:], wanted[1:])
