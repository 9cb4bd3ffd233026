"""The folder of results. A record of hashes tells a run's own files from the user's, which are never touched."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ratefit.data.writing import replacing
from ratefit.errors import RatefitError
from ratefit.reporting import InputFile

RECORD = ".ratefit.json"
_FORMAT = "ratefit-results"
_ELSEWHERE = "Choose another folder, with output in the study file or --output."


@dataclass(frozen=True)
class Folder:
    """`owner` is the name of the study file that writes here."""

    path: Path
    owner: str
    inputs: Sequence[Path]

    def check(self, names: Sequence[str]) -> None:
        """Refuse, before the work, what would stop these files from being written."""
        with self._naming():
            folder = Path(os.path.realpath(self.path))
            for source in self.inputs:
                spellings = Path(os.path.realpath(source)), Path(os.path.realpath(source.parent), source.name)
                places = {place for each in spellings for place in (each, *each.parents) if place.exists()}
                if folder.exists() and any(map(folder.samefile, places)):
                    raise RatefitError(f"The output {self.path} is or holds the input {source}. {_ELSEWHERE}")
            nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
            if not nearest.is_dir() or not os.access(nearest, os.W_OK):
                raise RatefitError(f"Cannot write in {nearest}: it is read-only, or not a folder. {_ELSEWHERE}")
            self._replaceable(names)

    def publish(self, drafts: Path) -> list[Path]:
        """Put every file of `drafts` in place and remove those left from the last run; or else change nothing."""
        hashes = {file.name: [InputFile.of(file).sha256] for file in sorted(drafts.iterdir())}
        with self._naming():
            own = self._replaceable(list(hashes))
            self.path.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.path) as staging:
                new, old = Path(staging, "new"), Path(staging, "old")
                shutil.copytree(drafts, new)
                old.mkdir()
                for name in own:
                    shutil.copy2(self.path / name, old)
                for name in own.keys() & hashes.keys():
                    shutil.copymode(self.path / name, new / name)
                # Both sets are on record during the exchange, so that a run which is killed in it can be repeated.
                self._record({name: own.get(name, []) + hashes.get(name, []) for name in own | hashes})
                self._exchange(sorted(own | hashes), new, old)
                self._record(hashes)
        return [self.path / name for name in hashes]

    def _exchange(self, names: list[str], new: Path, old: Path) -> None:
        begun = []
        try:
            for name in names:
                begun.append(name)
                try:
                    _place(new / name, self.path / name)
                except OSError as error:
                    begun.pop()
                    way_out = "If it is open in another program, close it."
                    raise RatefitError(f"Cannot replace {self.path / name}: {error.strerror}. {way_out}") from error
        except BaseException:
            for name in begun:
                _place(old / name, self.path / name)
            raise

    def _replaceable(self, names: Sequence[str]) -> dict[str, list[str]]:
        """The files that are still as an earlier run wrote them."""
        recorded, own = self._recorded(), {}
        for file in self.path.iterdir() if self.path.is_dir() else ():
            is_listed = isinstance(recorded.get(file.name), list) and file.is_file() and not file.is_symlink()
            if is_listed and (found := InputFile.of(file).sha256) in recorded[file.name]:
                own[file.name] = [found]
        for name in names:
            if name not in own and os.path.lexists(self.path / name):
                fault = "has changed since the last run" if name in recorded else "was not written by this study"
                raise RatefitError(f"{self.path / name} {fault}, and would be lost. Move it, or choose another output.")
        return own

    def _recorded(self) -> dict[str, list[str]]:
        file = self.path / RECORD
        if not os.path.lexists(file):
            return {}
        try:
            record = json.loads(file.read_bytes()) if file.is_file() and not file.is_symlink() else None
        except (ValueError, RecursionError):
            record = None
        if not (isinstance(record, dict) and record.get("format") == _FORMAT and isinstance(record.get("files"), dict)):
            raise RatefitError(f"{file} is not the record of a run. {_ELSEWHERE}")
        if record.get("study") != self.owner:
            raise RatefitError(f"{self.path} holds the results of another study, {record.get('study')}. {_ELSEWHERE}")
        return record["files"]

    def _record(self, hashes: dict[str, list[str]]) -> None:
        with replacing(self.path / RECORD) as draft:
            record = {"format": _FORMAT, "version": 1, "study": self.owner, "files": hashes}
            draft.write_text(json.dumps(record, indent=2), encoding="utf-8")

    @contextmanager
    def _naming(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RatefitError(f"Cannot write {self.path}: {error.strerror or error}.") from error


def _place(source: Path, target: Path) -> None:
    """Make the target as the source is: that file, or absent."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
