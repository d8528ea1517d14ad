"""The JIT among threads, across a fork, and with its cache."""

import multiprocessing
import os
import subprocess
import sys
import threading

import numpy as np
import pytest

import spinir
from spinir.backends import cache
from spinir.backends.cpu import device, driver
from support.running import glsl, zeros

SQUARES = """
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint OFFSET = 0;
layout(binding = 0) buffer Data { uint data[]; };
void main() { uint i = gl_GlobalInvocationID.x; data[i] = i * i + OFFSET + gl_SubgroupSize; }
"""


def squares(groups, offset=0, size=32):
    data = zeros(64 * groups)
    spinir.compile(glsl(SQUARES), spec={0: offset}, subgroup_size=size).dispatch(groups, {0: data})
    np.testing.assert_array_equal(data, np.arange(len(data), dtype=np.uint32) ** 2 + offset + size)


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
def test_after_a_fork():
    squares(50_000)  # long enough to start the helpers, which the child will not have
    child = multiprocessing.get_context("fork").Process(target=squares, args=(50_000, 1))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threads_that_all_make_the_first_dispatch_of_a_process(tmp_path):
    (tmp_path / "squares.spv").write_bytes(glsl(SQUARES))
    script = f"""if True:
        import concurrent.futures, numpy, spinir
        from spinir.backends.cpu import driver
        made, make = [], driver._Native
        driver._Native = lambda: made.append(1) or make()
        kernel = spinir.compile({str(tmp_path / "squares.spv")!r})
        arrays = numpy.zeros((8, 64 * 3000), numpy.uint32)
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda data: kernel.dispatch(3000, {{0: data}}), arrays))
        assert (arrays[:, 3] == 9 + 32).all() and made == [1]"""
    environment = os.environ | {cache.FOLDER_SETTING: ""}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True, timeout=60)


def test_workgroups_that_look_back():
    module = glsl("""
    layout(local_size_x = 64) in;
    layout(binding = 0) coherent buffer Data { uint sums[]; };
    void main() {
        uint group = gl_WorkGroupID.x, before = 1u;
        if (gl_LocalInvocationIndex != 0u) return;
        if (group > 0u) do before = atomicAdd(sums[group - 1u], 0u); while (before == 0u);
        atomicExchange(sums[group], before + 1u);
    }""")
    sums = zeros(100_000)
    spinir.compile(module).dispatch(len(sums), {0: sums}, timeout=60)
    np.testing.assert_array_equal(sums, np.arange(len(sums)) + 2)


def test_a_barrier_across_more_workgroups_than_there_are_cores():
    module = glsl("""
    layout(local_size_x = 64) in;
    layout(binding = 0) coherent buffer Data { uint arrived, seen[]; };
    void main() {
        if (gl_LocalInvocationIndex == 0u) {
            atomicAdd(arrived, 1u);
            while (atomicAdd(arrived, 0u) < gl_NumWorkGroups.x) {}
        }
        barrier();
        seen[gl_GlobalInvocationID.x] = arrived;
    }""")
    groups = min(driver.thread_count() + 14, 64)
    data = zeros(1 + 64 * groups)
    spinir.compile(module).dispatch(groups, {0: data}, timeout=60)
    assert (data == groups).all()


@pytest.mark.skipif(driver.thread_count() < 2, reason="there is one core")
def test_a_timeout_stops_every_thread_and_others_run_meanwhile():
    module = glsl("""
    layout(local_size_x = 1) in;
    layout(binding = 0) volatile buffer Data { uint counts[]; };
    void main() { while (counts[2] == 0u) counts[gl_WorkGroupID.x]++; }""")
    kernel, counts = spinir.compile(module), zeros(3)
    with pytest.raises(spinir.Timeout):
        kernel.dispatch(2, {0: counts}, timeout=0.5)
    stopped = counts.copy()
    squares(50_000)
    assert stopped[:2].all()
    np.testing.assert_array_equal(counts, stopped)
    threading.Timer(0.02, counts.__setitem__, (2, 1)).start()  # which needs the GIL
    kernel.dispatch(2, {0: counts}, timeout=60)


def test_a_huge_private_array_is_not_on_the_stack():
    module = glsl("""
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer Data { uint data[]; };
    void main() {
        uint big[3000000], i = gl_LocalInvocationIndex;
        big[data[i]] = i + 1u;
        data[i] = big[2999999u - i] / data[i + 4u];
    }""")
    data = np.array([2999999, 2999998, 5, 1 << 31, 1, 0, 1, 1], np.uint32)
    spinir.compile(module).dispatch(1, {0: data})
    assert data[:4].tolist() == [1, 0, 0, 0]


@pytest.fixture
def builds(monkeypatch, tmp_path):
    """The kernels that are compiled rather than found, with the cache in `tmp_path`."""
    monkeypatch.setenv(cache.FOLDER_SETTING, "")
    squares(1)
    monkeypatch.setenv(cache.FOLDER_SETTING, str(tmp_path))
    seen, write_kernel = [], device.write_kernel
    monkeypatch.setattr(device, "write_kernel", lambda *a: seen.append(a) or write_kernel(*a))
    return seen


def test_the_cache_tells_apart_all_that_changes_the_code(builds, monkeypatch):
    for _ in range(2):
        squares(2)
        squares(2, offset=1)
        squares(2, size=8)
        squares(1000)
        assert len(builds) == 4
    monkeypatch.setattr(cache, "_own_version", lambda: b"next")
    squares(2)
    assert len(builds) == 5


@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:-9], lambda d: d[:99] + b"?" + d[100:]]
)
def test_a_damaged_entry_is_rebuilt(builds, tmp_path, damage):
    squares(2)
    (entry,) = tmp_path.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    squares(2)
    squares(2)
    assert len(builds) == 2


def test_a_cache_that_cannot_be_written(builds, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv(cache.FOLDER_SETTING, str(tmp_path / "file" / "below"))
    squares(2)
    assert len(builds) == 1


def test_a_draft_that_keeps_running_is_replaced(builds):
    kernel, data = spinir.compile(glsl(SQUARES)), zeros(64)
    while len(builds) < 2:
        kernel.dispatch(1, {0: data})
    assert [arguments[2].is_draft for arguments in builds] == [True, False]
    assert data[3] == 9 + 32


def test_the_oldest_entries_go(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.FOLDER_SETTING, str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 4 << 20)
    (tmp_path / "notes.txt").touch()
    for number in range(8):
        for entry in tmp_path.iterdir():
            os.utime(entry, (0, entry.stat().st_mtime - 10))
        cache.cached(bytes([number]), "", lambda: bytes(1 << 20))
    assert len(list(tmp_path.glob("*.code"))) == 3
    assert (tmp_path / "notes.txt").exists()
    assert cache.cached(bytes([7]), "", bytes) == bytes(1 << 20)
