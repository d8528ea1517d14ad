"""Whatever is done to a module, the outcome is a valid shader or a `spinir.Error`."""

import functools
import random
from array import array

import pytest

import spinir
from spinir.spirv import grammar
from spinir.spirv.assembler import assemble
from support import ROOT, sample
from support.flow import random_graph
from support.running import glsl

SHADERS = ROOT / "tests" / "frontend" / "shaders"
EDGES = [0, 1, 2, 3, 4, 7, 8, 16, 32, 64, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]


@functools.cache
def originals():
    modules = [assemble((ROOT / "examples" / "saxpy.spvasm").read_text())]
    modules += [random_graph(seed).spirv(in_struct=seed == 4) for seed in (2, 4)]
    for path in sorted(SHADERS.iterdir()):
        modules += [glsl(path.read_text(), "-S", path.suffix[1:], flag) for flag in ("-g", "-Os")]
    return modules


def split(module):
    words, at, found = array("I", module), 5, []
    while at < len(words):
        found.append(list(words[at : at + (words[at] >> 16)]))
        at += words[at] >> 16
    return list(words[:5]), found


def mutate(rng, bound, instructions):
    at = rng.randrange(len(instructions))
    words, other = instructions[at], rng.choice(instructions)
    position, roll = rng.randrange(len(words)), rng.random()
    if roll < 0.05:
        del instructions[at]
    elif roll < 0.1:
        instructions.insert(rng.randrange(len(instructions)), instructions.pop(at))
    elif roll < 0.15:
        instructions.insert(at, other.copy())
    elif roll < 0.2:
        words[position + 1 :] = [rng.randrange(bound)] * rng.randrange(3)
    elif roll < 0.35 or position == 0:
        opcode = (words[0] & 0xFFFF) + rng.randint(-8, 8)
        words[0] = opcode if grammar.instruction(opcode) else other[0]
    else:
        near = words[position] + rng.randint(-6, 6)
        choices = [near, near, rng.randrange(bound), rng.choice(other), rng.choice(EDGES)]
        words[position] = rng.choice(choices) & 0xFFFFFFFF


def damaged(module, rng):
    header, instructions = split(module)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        mutate(rng, header[3], instructions)
    for words in instructions:
        header += [len(words) << 16 | words[0] & 0xFFFF, *words[1:]]
    return array("I", header).tobytes()


def is_taken(module):
    try:
        shaders = spinir.load_all(module)
    except spinir.Error:
        return False
    for shader in shaders:
        spinir.validate(shader)
        assert str(shader)
    return True


def test_the_originals_are_taken():
    assert all(map(is_taken, originals()))


@pytest.mark.parametrize("seed", sample(range(400), 12))
def test_mutations(seed):
    rng = random.Random(seed)
    outcomes = [is_taken(damaged(rng.choice(originals()), rng)) for _ in range(60)]
    assert set(outcomes) == {False, True}


def test_every_truncation_is_invalid():
    module = originals()[0]
    for size in range(len(module)):
        with pytest.raises(spinir.InvalidShader, match=r"^word \d+: error: "):
            spinir.load(module[:size])
