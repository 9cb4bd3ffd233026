import os
import re
import shlex
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "ratefit"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes and signals")


def test_version(ratefit):
    assert ratefit("--version").out == f"ratefit {version('ratefit')}\n"


def test_the_examples_in_the_help_run(ratefit):
    ratefit("example galton -o galton.csv")
    ratefit("example motor -o renewals.csv --rows 20")
    for command in ("", "fit", "predict", "describe", "example"):
        lines = re.findall(r"^ +ratefit (.*)", ratefit(f"{command} --help").out, re.MULTILINE)
        assert lines and all(shlex.split(line)[0].startswith(command) for line in lines)
        for line in lines:
            ratefit(line)


def test_names_print_on_an_ascii_console(tmp_path):
    Path(tmp_path, "towns.csv").write_text("town,n\nŁódź,1\n", encoding="utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output([*COMMAND, "describe", "towns.csv"], cwd=tmp_path, env=environment)
    assert rb"\u0141\xf3d\u017a" in shown


@posix
def test_a_closed_pipe_is_quiet():
    with subprocess.Popen([*COMMAND, "example", "motor"], **PIPES) as process:
        assert process.stdout.readline().startswith(b"policy_id")
        process.stdout.close()
        assert process.stderr.read() == b""


@posix
def test_ctrl_c_is_quiet_and_leaves_no_file(tmp_path):
    os.mkfifo(tmp_path / "slow.csv")
    with (
        subprocess.Popen(
            [*COMMAND, "fit", "slow.csv", "y~x", "--save", "model.json"],
            cwd=tmp_path,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
            **PIPES,
        ) as process,
    ):
        with open(tmp_path / "slow.csv", "w"):  # returns once the command is reading
            process.send_signal(signal.SIGINT)
        assert (process.communicate(), process.returncode) == ((b"", b""), 130)
    assert os.listdir(tmp_path) == ["slow.csv"]
