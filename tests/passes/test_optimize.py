"""The optimiser as a whole: generated programs keep their results, and real ones stay valid."""

import random
import re

import numpy as np
import pytest

import spinir
from spinir.cli.main import main
from spinir.nir import cfg, op
from spinir.nir.clone import clone_shader
from spinir.passes.registry import PASSES
from support import ROOT, corpus_modules, sample
from support.programs import DEFAULT, EVERYTHING, Program
from support.running import glsl, words

FOR_A_DEVICE = {
    "executable": True,
    "scalarize": True,
    "licm": True,
    "reassociate": True,
    "reduce_strength": True,
    "max_trips": 16,
}
SINGLE_PASSES = """
    algebraic constant_folding copy_prop copy_prop_vars cse dce dead_cf dead_write_vars licm
    loop_unroll lower_alu_to_scalar lower_returns lower_var_copies opt_if peephole_select split_vars
""".split()
SAXPY = """
layout(binding = 0) buffer Data { float data[]; };
float scaled(float x) { return x / data[0]; }
void main() { data[1] = scaled(data[1]); }
"""


def optimized(source, **options):
    shader = spinir.load(source)
    spinir.optimize(shader, after_each=lambda step: spinir.validate(shader), **options)
    return shader


def count(shader, kind):
    return sum(each.op is kind for f in shader.functions for each in cfg.instructions(f))


def test_generated_programs_keep_their_results():
    for seed in sample(range(120), 6):
        program = Program(seed, EVERYTHING if seed % 2 else DEFAULT)
        module = program.spirv(optimized=seed % 3 == 0)
        piecemeal = spinir.load(module)
        first = ["inline_functions", "lower_global_vars_to_local", "vars_to_ssa"]
        for name in first + random.Random(seed).sample(SINGLE_PASSES, 8):
            spinir.run_pass(piecemeal, name)
        spinir.validate(piecemeal)
        expected = program.run("reference", module, subgroup_size=8)
        for shader in (optimized(module), optimized(module, **FOR_A_DEVICE), piecemeal):
            assert program.run("reference", shader, subgroup_size=8) == expected, program


def test_real_modules_stay_valid_and_keep_their_interface():
    checked = 0
    for module in sample([each for each in corpus_modules() if each.kind == "glsl"], 40):
        try:
            shader = spinir.load(module.binary())
        except spinir.Unsupported:
            continue
        interface = spinir.reflect(shader)
        shader = optimized(shader)
        assert spinir.reflect(shader) == interface, module
        checked += 1
    assert checked


def test_a_clone_prints_alike_and_changes_alone():
    shader = spinir.load(Program(1, EVERYTHING).spirv())
    text, twin = str(shader), clone_shader(shader)
    assert str(twin) == text
    assert spinir.optimize(twin)
    assert str(shader) == text


def test_an_array_copied_by_elements_is_read_where_it_lies():
    text = """
        decl_type Table [Block] {
            uint[70, stride=16] table [Offset(0)]
        }
        decl_var ubo Table u (~0, 0, 0)
        decl_var function_temp uint[70] copy
        32 %u = deref_var &u
        32 %table = deref_struct &%u->table
        32 %copy = deref_var &copy
    """
    for i in range(70):
        text += f"""
            32 %i{i} = load_const ({i})
            32 %from{i} = deref_array &(*%table)[%i{i}]
            32 %value{i} = @load_deref (%from{i})
            32 %to{i} = deref_array &(*%copy)[%i{i}]
            @store_deref (%to{i}, %value{i})
        """
    text += """
        32 %x = @load_local_invocation_index
        32 %element = deref_array &(*%copy)[%x]
        32 %read = @load_deref (%element)
        @keep (%read)
    """
    whole = optimized(spinir.parse(text))
    assert (count(whole, op.load_deref), whole.main.locals) == (1, [])
    permuted = optimized(spinir.parse(text.replace("(%to9, %value9)", "(%to9, %value8)")))
    assert count(permuted, op.store_deref) == 70


def test_inlining_refuses_to_explode():
    text = "layout(binding = 0) buffer Data { uint x; };\nvoid f0() { x++; }\n"
    text += "".join(f"void f{n + 1}() {{ f{n}(); f{n}(); }}\n" for n in range(40))
    with pytest.raises(spinir.Unsupported, match=r"inlining would make .* the limit is 2,000,000"):
        optimized(glsl(text + "void main() { f40(); }"))


def test_the_documented_pass_works(tmp_path, monkeypatch):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/writing-a-pass.md").read_text(), re.S)
    (tmp_path / "shader.spv").write_bytes(glsl(SAXPY))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(code[1], names)
    assert count(names["shader"], op.fmul) == 1
    data = np.array([4.0, 10.0], np.float32)
    spinir.compile(names["words"], device="reference").dispatch(1, {0: data})
    assert data[1] == 2.5


def test_the_command_prints_after_each_step(tmp_path, capsys):
    (tmp_path / "a.spv").write_bytes(glsl(SAXPY))
    assert main(["nir", "-O", "--print-after-all", str(tmp_path / "a.spv")]) == 0
    out, err = capsys.readouterr()
    steps = re.findall(r"^// after (\w+)", err, re.M)
    assert steps == ["inline_functions", "vars_to_ssa", "simplify", "remove_dead_variables"]
    assert err.endswith(out + "\n")


def test_every_pass_is_listed_with_a_description(capsys):
    assert main(["passes"]) == 0
    out = capsys.readouterr().out
    assert re.findall(r"^(\w+)\n    [A-Z]", out, re.M) == sorted(PASSES)
    assert "max_trips=0" in out


def test_a_table_that_is_assigned_twice_is_read_in_place():
    shader = spinir.load(
        glsl("""
    layout(local_size_x = 4) in;
    layout(binding = 0) buffer B { uint b[]; };
    const uint TABLE[4] = uint[](5, 6, 7, 8);
    void main() {
        uint i = gl_LocalInvocationIndex, own[4] = TABLE;
        if (b[i] > 1u) own = TABLE;
        b[i] = own[b[i]];
    }""")
    )
    spinir.optimize(shader)
    assert "copy_deref" not in str(shader)
    data = words(3, 0, 1, 2)
    spinir.compile(shader, device="reference").dispatch(1, {0: data})
    assert data.tolist() == [8, 5, 6, 7]
