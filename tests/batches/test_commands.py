"""`nir`, `check`, `info` and `opt` on many files."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from spinir import load, sources
from spinir.cli.main import main
from support.batches import fill, fill_slowly_read

COMMANDS = {
    "nir -O -p vulkan1.0": "39 translated",
    "nir -o out/": "39 translated",
    "info": "39 described",
    "info --json": "39 described",
    "check -p vulkan1.0": "39 can run, 0 with findings",
    "check -p vulkan1.0 -p all": "39 can run, 0 with findings",
    "check -p vulkan1.0 -p all --json": "39 can run, 0 with findings",
    "opt -o out --json": "39 written",
}


@pytest.fixture
def spinir(capsys, tmp_path, monkeypatch):
    """Gives a command's status, output, errors and files."""
    monkeypatch.chdir(tmp_path)
    fill(Path("shaders"), 40)

    def run(command):
        shutil.rmtree("out", ignore_errors=True)
        status = main(command.split())
        return status, *capsys.readouterr(), {p.name: p.read_bytes() for p in Path().glob("out/*")}

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_nothing_depends_on_jobs(spinir, command):
    status, out, errors, files = alone = spinir(f"{command} shaders -j1")
    assert spinir(f"{command} shaders -j3") == alone
    assert (status, errors.startswith("shaders/003.spv: word ")) == (2, True)
    assert errors.splitlines()[-1].startswith(f"40 files: {COMMANDS[command]}, 1 failed")
    assert len(files) == (39 if "out" in command else 0)
    if "--json" in command:
        assert out == json.dumps(json.loads(out), indent=2) + "\n"
        assert len({entry["file"] for entry in json.loads(out)}) == 40


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_of_ours_costs_one_file(spinir, command, monkeypatch):
    def read_file(path):
        assert not path.endswith("020.spv")
        return sources.read_file(path)

    monkeypatch.setattr("spinir.batching.batch.read_file", read_file)
    status, _, errors, _ = spinir(f"{command} shaders -j1")
    assert status == 3
    assert "shaders/020.spv: Traceback" in errors
    assert re.match(r"40 files: 38 .* 1 failed, 1 met a fault in spinir", errors.splitlines()[-1])


def test_nir_writes_a_file_for_each_or_one_for_all(spinir):
    assert spinir("nir shaders -o out/")[3]["007.nir"].decode() == str(load("shaders/007.spv"))
    os.remove("shaders/003.spv")
    assert spinir("nir shaders -o all.nir")[0] == 0
    assert Path("all.nir").read_text() == spinir("nir shaders")[1]


def test_an_output_that_cannot_be_written_costs_one_file(spinir):
    Path("to/005.spv").mkdir(parents=True)
    status, _, errors, _ = spinir("opt shaders -o to")
    assert (status, len(os.listdir("to"))) == (2, 39)
    assert "\nto/005.spv: cannot be written" in errors


@pytest.mark.parametrize("command", ["info", "opt -o out"])
def test_a_folder_without_shaders_is_one_bad_file(spinir, command):
    Path("empty").mkdir()
    Path("empty/._a.spv").write_bytes(b"what macOS keeps beside a.spv")
    status, _, errors, _ = spinir(f"{command} empty/ shaders/000.spv")
    assert (status, errors.splitlines()[0]) == (2, "empty/: the folder holds no shaders")
    assert errors.splitlines()[1].startswith("2 files: 1 ")


def test_no_output_replaces_another_input(spinir):
    fill(Path("shaders/shaders"), 1)
    status, _, errors, _ = spinir("opt shaders -o .")
    assert status == 2
    assert errors == "error: shaders/shaders/000.spv would be written over shaders/000.spv\n"


def test_printing_after_passes_keeps_its_order(spinir):
    command = "nir shaders -O --print-after-all"
    assert "// after " in spinir(f"{command} -j1")[2]
    assert spinir(f"{command} -j2") == spinir(f"{command} -j1")


@contextlib.contextmanager
def started(folder, *flags, **streams):
    """A long `spinir nir`, in a process group of its own, which must be empty at the end."""
    command = [sys.executable, "-m", "spinir", "nir", folder, *flags]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    with subprocess.Popen(command, process_group=0, **streams) as process:
        try:
            yield process
            deadline = time.monotonic() + 20
            while members(process.pid):
                assert time.monotonic() < deadline, "a worker is left behind"
                time.sleep(0.02)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def members(group):
    """The living processes of a group."""
    listing = subprocess.check_output(["ps", "-A", "-o", "pid=,pgid=,stat="], text=True)
    rows = [line.split() for line in listing.splitlines()]
    return [int(pid) for pid, its, state in rows if int(its) == group and state[0] != "Z"]


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many") / "shaders"
    fill_slowly_read(folder, 3000)
    return folder


@pytest.mark.parametrize("jobs", ["-j1", "-j2"])
class TestEndsQuietly:
    def test_closed_pipe(self, many, jobs):
        with started(many, jobs) as process:
            process.stdout.readline()
            process.stdout.close()
            assert (process.stderr.read(), process.wait()) == (b"", 141)

    def test_interrupt(self, many, jobs):
        with started(many, jobs) as process:
            process.stdout.readline()
            os.killpg(process.pid, signal.SIGINT)
            assert (process.communicate()[1], process.returncode) == (b"", 130)

    def test_killed(self, many, jobs):
        with started(many, jobs) as process:
            process.stdout.readline()
            process.kill()
            assert process.communicate()[1] == b""


def test_a_killed_worker_changes_nothing(tmp_path):
    fill_slowly_read(tmp_path / "few", 40)
    with started(tmp_path / "few", "-j2", bufsize=0) as process:
        first = process.stdout.readline()
        os.kill(max(set(members(process.pid)) - {process.pid}), signal.SIGKILL)
        rest, errors = process.communicate()
    assert (process.returncode, errors) == (0, b"40 files: 40 translated, 0 failed\n")
    assert (first + rest).count(b"\nimpl ") == 40


def test_progress_shows_on_a_terminal_and_is_wiped(many):
    ours, theirs = pty.openpty()
    with started(many, stdout=subprocess.DEVNULL, stderr=theirs) as process:
        os.close(theirs)
        shown = os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):
            while more := os.read(ours, 1000):
                shown += more
        process.wait()
    os.close(ours)
    assert re.fullmatch(rb"(\r[\d,]+ of 3,000, \d+:\d\d left *\r)+\r +\r", shown)
