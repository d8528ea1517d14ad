"""Real shaders validate and parse back to the same text, before and after the lowerings."""

import contextlib

import spinir
from spinir.nir import cfg
from spinir.passes.lower_alu import RULES
from support import corpus_modules, ggml_shaders, sample

LOWERINGS = ["expand_like_mesa", "lower_alu", "lower_system_values", "lower_compute_system_values"]


def check(source):
    for shader in spinir.load_all(source):
        text = str(shader)
        shader = spinir.parse(text)
        assert str(shader) == text
        for name in LOWERINGS:
            if spinir.run_pass(shader, name):
                spinir.validate(shader)
                assert not spinir.run_pass(shader, name)
        for function in shader.functions:
            assert not any(instr.op in RULES for instr in cfg.instructions(function))


def test_corpus():
    for module in sample(corpus_modules(), 100):
        with contextlib.suppress(spinir.Unsupported):
            check(module.binary())


def test_ggml():
    for path in sample(ggml_shaders(), 8):
        check(path)
