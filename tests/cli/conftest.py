import json
import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from ratefit.cli.app import run

BOOK = "area,age,years,claims\nA,20,1,1\nA,30,1,1\nB,40,2,3\nB,50,2,5\nB,60,1,2\nC,70,0.5,2\n"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def ratefit(tmp_path, monkeypatch, capsys):
    """Run a command line in a folder that holds book.csv. It must end with `status`."""
    monkeypatch.chdir(tmp_path)
    Path("book.csv").write_text(BOOK)

    def command(line, status=0):
        with pytest.raises(SystemExit) as ending:
            run(shlex.split(line))
        result = Result(ending.value.code, *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return command


@pytest.fixture
def refusal(ratefit):
    """The one message of a command that is refused, and which leaves the folder as it was."""

    def contents():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    def message(line):
        before, result = contents(), ratefit(line, status=2)
        assert (result.out, result.err.count("Error:"), contents()) == ("", 1, before)
        return result.err

    return message


@pytest.fixture
def model(ratefit):
    """model.json, with claim rates of 1, 2 and 4 a year in the areas A, B and C."""
    ratefit("fit book.csv claims~area --family poisson --exposure years --save model.json")
