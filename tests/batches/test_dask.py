"""Batches on a Dask cluster on loopback, whose workers stand in a folder without our files."""

import itertools
import logging
import os
import socket
from pathlib import Path

import pytest

import spinir
from spinir.cli.main import main
from support import shared
from support.batches import dies_once, fails_on, fill, plain, text

distributed = pytest.importorskip("distributed")


def local_cluster(workers, folder):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        dashboard_address=None,
        local_directory=folder,
        silence_logs=logging.CRITICAL,
    )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    import dask

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        local_cluster(2, tmp_path_factory.mktemp("dask")) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def files(client, tmp_path, monkeypatch):
    client.wait_for_workers(2)
    monkeypatch.chdir(tmp_path)
    found = fill(Path("shaders"), 30)
    client.run(os.chdir, tmp_path / "shaders")
    assert not any(client.run(os.path.exists, found[0]).values())
    return found


@pytest.mark.parametrize(
    "command",
    [
        "nir -O -p phone.json",
        "info --json",
        "check -p phone.json -p vulkan1.0",
        "opt -o out -p phone.json --json",
    ],
)
def test_commands_need_no_shared_disk(client, files, command, capsys, tools_on_path):
    Path("phone.json").write_bytes(min(shared("corpus/profiles").glob("v*.json")).read_bytes())
    Path("shaders/size.h").write_text("layout(local_size_x = N) in;")
    Path("shaders/a.comp").write_text('#version 460\n#include "size.h"\nvoid main() {}')

    def run(*where):
        status = main([*command.split(), "shaders", "-DN=8", *where])
        return status, *capsys.readouterr(), {p: p.read_bytes() for p in Path().glob("out/*")}

    remote = run("--scheduler", client.scheduler.address)
    assert remote == run("-j1")
    assert "31 files: 30 " in remote[2]


def test_a_worker_lost_midway_costs_nothing(client, files, tmp_path):
    before = set(client.nthreads())
    executor, marker = client.get_executor(pure=False), tmp_path / "died"
    outcomes = spinir.batch(dies_once, files, name="015.spv", marker=marker, executor=executor)
    assert plain(outcomes) == plain(spinir.batch(text, files))
    assert len(before - set(client.nthreads())) == 1


def test_a_file_that_kills_workers_costs_one_outcome(client, files):
    executor = client.get_executor(pure=False)
    outcomes = list(spinir.batch(fails_on, files, name="015.spv", how="dies", executor=executor))
    assert "KilledWorker" in str(outcomes.pop(15).error)
    assert plain(outcomes) == plain(spinir.batch(text, files[:15] + files[16:]))


def test_no_scheduler(files, capsys, monkeypatch):
    monkeypatch.setattr("spinir.batching.executors._CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:  # bound, so that the port is nobody else's, but not listening
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        assert main(["info", "shaders", "--scheduler", address]) == 2
    assert capsys.readouterr().err.startswith(f"error: no Dask scheduler answers at {address}")


def test_a_lost_scheduler_ends_the_batch(tmp_path, monkeypatch):
    monkeypatch.setattr("spinir.batching.executors._PATIENCE_SECONDS", 0.1)
    files = fill(tmp_path / "shaders", 30)
    with (
        local_cluster(1, tmp_path) as cluster,
        distributed.Client(cluster.scheduler_address, timeout=2, set_as_default=False) as client,
    ):
        outcomes = spinir.batch(
            text, itertools.cycle(files), executor=client.get_executor(pure=False)
        )
        assert next(outcomes).value == text(files[0])
        cluster.close()
        with pytest.raises(spinir.Error, match="the workers cannot run the batch"):
            for outcome in outcomes:
                assert not isinstance(outcome.error, spinir.Crash)
