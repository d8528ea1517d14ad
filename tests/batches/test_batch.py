"""`spinir.batch`, in this thread, in processes and on executors."""

import itertools
import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import spinir
from spinir.profiles import InvalidProfile, resolve
from support import ROOT, corpus_modules, sample
from support.batches import dies_once, fails_on, fill, plain, process_id, text
from support.modules import compute_module
from support.running import glsl

WIDE = """layout(local_size_x = 256) in; layout(binding = 0) buffer B { float x[]; };
void main() { x[0] = float(int8_t(x[1])); }"""


@pytest.fixture
def files(tmp_path):
    return fill(tmp_path / "shaders", 40)


@pytest.fixture(params=["here", "jobs", "threads", "processes"])
def where(request):
    if request.param in ("here", "jobs"):
        yield {"jobs": 1 if request.param == "here" else 3}
        return
    with (ThreadPoolExecutor if request.param == "threads" else ProcessPoolExecutor)(2) as pool:
        yield {"executor": pool}


def test_outcomes_are_those_of_single_calls_in_order(files, where):
    outcomes = list(spinir.batch(text, os.path.dirname(files[0]), **where))
    assert [outcome.name for outcome in outcomes] == files
    bad = outcomes.pop(3)
    assert [one.value for one in outcomes] == [text(one.name) for one in outcomes]
    with pytest.raises(spinir.InvalidShader) as alone:
        text(files[3])
    with pytest.raises(spinir.InvalidShader) as batched:
        assert bad.value
    assert str(batched.value) == str(bad.error) == str(alone.value)


def test_every_kind_of_source(tmp_path, where, tools_on_path):
    (tmp_path / "size.h").write_text("layout(local_size_x = N) in;")
    (tmp_path / "a.comp").write_text('#version 460\n#include "size.h"\nvoid main() {}')
    module = compute_module("OpReturn")
    sources = [tmp_path / "a.comp", ROOT / "examples/saxpy.spvasm", module, memoryview(module)]
    sources += [spinir.load(module), text(module).encode()]
    *outcomes, absent = spinir.batch(text, [*sources, "absent.spv"], defines={"N": 7}, **where)
    assert [one.value for one in outcomes] == [text(one, defines={"N": 7}) for one in sources]
    assert str(absent.error).startswith("absent.spv: cannot be read")


def test_defines_that_come_too_late_are_refused(tmp_path, tools_on_path):
    (tmp_path / "a.comp").write_text("#version 460\nvoid main() {}")
    (outcome,) = spinir.batch(lambda source: text(source, defines={"N": 1}), tmp_path)
    assert "give defines and spirv_version to `batch`" in str(outcome.error)


def test_it_reads_only_a_little_ahead(where):
    taken, module = itertools.count(), compute_module("OpReturn")
    outcomes = spinir.batch(process_id, (module for _ in taken), **where)
    assert len(list(itertools.islice(outcomes, 3000))) == 3000
    outcomes.close()
    assert next(taken) <= 3000 + 7 * 128 * max(3, os.cpu_count())


def test_processes_start_only_where_they_pay(files):
    def workers(sources):
        return {one.value for one in spinir.batch(process_id, sources, jobs=None)}

    assert workers(files[:3]) == {os.getpid()}
    if len(os.sched_getaffinity(0)) > 1:
        assert len(workers(files * 20) - {os.getpid()}) > 1


def test_leaving_early_leaves_no_process(files):
    before = set(multiprocessing.active_children())
    for _ in spinir.batch(text, files, jobs=2):
        assert len(set(multiprocessing.active_children()) - before) == 2
        break
    assert set(multiprocessing.active_children()) == before


def crashes(outcomes):
    return {one.name[-7:]: str(one.error) for one in outcomes if type(one.error) is spinir.Crash}


def test_an_exception_costs_one_outcome(files, where):
    found = crashes(spinir.batch(fails_on, files, name="020.spv", how="raises", **where))
    assert list(found) == ["020.spv"]
    assert "in fails_on" in found["020.spv"]
    assert "ZeroDivisionError" in found["020.spv"]


@pytest.mark.parametrize(
    ("how", "cause"), [("dies", "signal 9"), ("returns a generator", "cannot be pickled")]
)
def test_a_lost_answer_costs_one_outcome(files, how, cause):
    outcomes = list(spinir.batch(fails_on, files, name="030.spv", how=how, jobs=2))
    assert list(crashes(outcomes)) == ["030.spv"]
    assert cause in str(outcomes.pop(30).error)
    assert plain(outcomes) == plain(spinir.batch(text, files[:30] + files[31:]))


def test_a_worker_that_is_lost_once_costs_nothing(files, tmp_path):
    outcomes = spinir.batch(dies_once, files, name="030.spv", marker=tmp_path / "died", jobs=2)
    assert plain(outcomes) == plain(spinir.batch(text, files))
    assert (tmp_path / "died").exists()


def test_a_broken_executor_is_not_blamed_on_the_files(files):
    with ProcessPoolExecutor(2) as pool:
        with pytest.raises(spinir.Error, match=r"the workers cannot run the batch: .*pickle"):
            list(spinir.batch(lambda source: 0, files, executor=pool))
        with pytest.raises(spinir.Error, match="the workers cannot run the batch: BrokenProcess"):
            list(spinir.batch(fails_on, files, name="030.spv", how="dies", executor=pool))


def copy(value):
    return pickle.loads(pickle.dumps(value))


def test_findings_and_profiles_pickle(tmp_path, tools_on_path):
    extension = "#extension GL_EXT_shader_explicit_arithmetic_types : require"
    (tmp_path / "wide.comp").write_text(f"#version 460\n{extension}\n{WIDE}")
    for profile in (resolve("vulkan1.3"), spinir.Profile({"Shader"}, options={"a": 1})):
        findings = spinir.check(tmp_path / "wide.comp", profile)
        again = copy(spinir.check(tmp_path / "wide.comp", copy(profile)))
        assert findings[0].locations
        assert [one.to_json() for one in again] == [one.to_json() for one in findings]
        assert (again.unchecked, copy(profile).options) == (findings.unchecked, profile.options)


def test_reflections_pickle():
    reflection = spinir.reflect(glsl(WIDE))
    assert copy(reflection) == reflection
    assert reflection.to_json() == copy(reflection).to_json()
    assert copy(reflection).descriptors[0].block.dtype == reflection.descriptors[0].block.dtype
    assert copy(reflection.entry_point) == reflection.entry_point


@pytest.mark.parametrize("kind", [*spinir.Error.__subclasses__(), InvalidProfile, spinir.Crash])
def test_errors_pickle(kind):
    assert repr(copy(kind("why"))) == repr(kind("why"))


def test_shaders_pickle():
    modules = [module.binary() for module in sample(corpus_modules(), 40)]
    outcomes = [one for one in spinir.batch(spinir.load_all, modules) if not one.error]
    assert len(outcomes) > 30
    for shader in [shader for outcome in outcomes for shader in outcome.value]:
        assert str(copy(shader)) == str(shader)


THREADS = """
import gc, sys, spinir
from concurrent.futures import ThreadPoolExecutor

def work(source):
    shaders = spinir.load_all(source)
    for shader in shaders:
        spinir.optimize(shader)
    findings = spinir.check(source, "android2022")
    return [*map(str, [*shaders, *findings, spinir.reflect(source)]), spinir.to_spirv(*shaders)]

def results(**where):
    return [str(one.error or one.value) for one in spinir.batch(work, sys.argv[1], **where)]

sys.setswitchinterval(1e-6)
with ThreadPoolExecutor(8) as pool:
    threaded = results(executor=pool)
for ours, alone in zip(threaded, results(), strict=True):
    assert ours == alone and "Traceback" not in alone, ours
assert gc.isenabled()
"""


def test_threads_from_a_cold_start(tmp_path):
    """They race to import modules and to fill the shared tables, so it takes a new process."""
    for number, module in enumerate(sample(corpus_modules(), 24)):
        (tmp_path / f"{number}.spv").write_bytes(module.binary())
    subprocess.run([sys.executable, "-c", THREADS, tmp_path], check=True, timeout=120)
