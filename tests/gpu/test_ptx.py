"""What needs no GPU: PTX that `ptxas` accepts, and the errors of a machine without one."""

import os
import re
import shutil
import subprocess
import sys
from itertools import chain

import pytest
from kernels.sets import SETS, workload

import spinir
from spinir.backends.cuda.kernel import ARCHITECTURES, to_ptx, write_kernel
from spinir.backends.cuda.parameters import Variant
from spinir.cli.main import main
from spinir.passes.specialize import specialize
from spinir.runtime import program
from spinir.runtime.flatten import flatten
from support import sample, sampling
from support.comparing.alu import alu_cases
from support.comparing.subgroups import subgroup_cases
from support.programs import EVERYTHING, Program
from support.running import glsl

VARIANTS = [Variant(sparse=True), Variant(4, overlaps=True, stoppable=True), Variant(1, wide=True)]
SUM = """
layout(local_size_x = 40) in;
layout(binding = 0) buffer Data { uint data[]; };
void main() { data[0] = subgroupAdd(data[gl_LocalInvocationIndex]); }
"""
COPY = """
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Source { vec4 source[]; };
layout(binding = 1) buffer Target { vec4 target[]; };
void main() { uint i = gl_GlobalInvocationID.x; if (i % 3 == 0) target[i] = source[i]; }
"""


def ptx_of(module, spec=None, variant=VARIANTS[0], architecture=90):

    shader = spinir.load(module)
    specialize(shader, spec or {}, freeze_all=True)
    flatten(shader)
    return to_ptx(write_kernel(program.Program(shader, 32), architecture, variant)[0], architecture)


def assemble(ptx, architecture=90):
    assert ".entry shader" in ptx
    if shutil.which("ptxas"):
        command = ["ptxas", f"-arch=sm_{architecture}", "-o", os.devnull, "-"]
        done = subprocess.run(command, input=ptx, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", [*SETS["kernels"], *sample(list(SETS["ggml"]), 3)])
def test_workload(name):
    work = workload(name, "small")
    module = work.source if name in SETS["ggml"] else glsl(work.source.read_text())
    assemble(ptx_of(module, work.spec))


@pytest.mark.parametrize("seed", range(200 if sampling.whole else 6))
def test_generated_program(seed):
    made = Program(2 * seed + 1, EVERYTHING)
    assemble(ptx_of(made.spirv(optimized=seed % 2), made.spec, VARIANTS[seed % 3]))


@pytest.mark.parametrize("case", sample(alu_cases(), 20), ids=repr)
def test_alu_op(case):
    assemble(ptx_of(case.dispatch().module))


@pytest.mark.parametrize("case", sample([*chain(*subgroup_cases())], 3), ids=repr)
def test_subgroup_ops(case):
    assemble(ptx_of(case.dispatch(seed=0).module))


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_architecture(architecture):
    ptx = ptx_of(glsl(SUM), architecture=architecture)
    assert f".target sm_{architecture}" in ptx
    assert ("redux" in ptx) == (architecture >= 80)
    assemble(ptx, max(architecture, 75))  # CUDA 13 has dropped sm_70


def test_loads_are_as_wide_and_as_cached_as_the_buffers_allow():
    usual, overlapping, odd = (ptx_of(glsl(COPY), variant=variant) for variant in VARIANTS)
    assert "ld.global.nc.v4" in usual
    assert ".nc" not in overlapping and ".v4" not in overlapping
    assert odd.count("st.global.u8") == 16
    assert "vote" not in usual


def test_a_top_half_is_read_by_a_shift():
    """The assembler miscompiles the `mov` that LLVM would write."""
    shader = """
    layout(binding = 0) buffer Data { uint64_t a, b; uint top; };
    void main() { top = uint(a * b >> 32) * 7 + uint(a * b); }
    """
    for architecture in (80, 90):
        ptx = ptx_of(glsl(shader), architecture=architecture)
        assert not re.search(r"mov\.b64\s+\{", ptx)
        assemble(ptx, architecture)


def test_neighbouring_stores_are_merged():
    shader = """
    layout(local_size_x = 64) in;
    layout(binding = 0) buffer Data { uint16_t data[]; };
    void main() {
        for (uint k = 0; k < 8; k++) data[8 * gl_GlobalInvocationID.x + k] = uint16_t(k);
    }
    """
    assert re.search(r"st\.global\.v(4\.b32|2\.b64)", ptx_of(glsl(shader)))


def test_half_products_are_paired():
    shader = """
    layout(binding = 0) buffer Data { f16vec4 a, c; float16_t b; };
    void main() { c = fma(a, f16vec4(b), c); }
    """
    assert ptx_of(glsl(shader)).count("fma.rn.f16x2") == 2


def test_command(tmp_path, capsys):
    (path := tmp_path / "copy.spv").write_bytes(glsl(COPY))
    assert main(["asm", str(path), "--device", "cuda", "--arch", "sm_80"]) == 0
    assert ".target sm_80" in capsys.readouterr().out
    assert main(["asm", str(path), "--device", "cuda", "--arch", "sm_1"]) == 2
    assert "sm_70, sm_75" in capsys.readouterr().err
    assert main(["asm", str(path), "--device", "cuda", "--subgroup-size", "64"]) == 2
    assert "subgroups of 32 only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setup", "messages"),
    [
        ("sys.modules['cuda'] = None", ["pip install 'spinir[cuda]'"]),
        ("os.environ['CUDA_VISIBLE_DEVICES'] = ''", ["needs NVIDIA's driver", "finds no GPU"]),
    ],
)
def test_what_is_missing_is_named(setup, messages):
    code = f"import os, sys, spinir; {setup}; spinir.compile(b'', device='cuda')"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    last = done.stderr.splitlines()[-1]
    assert "DeviceError" in last
    assert any(message in last for message in messages)
