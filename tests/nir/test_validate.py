"""Each rule of the validator, broken in text where text can say it, and in memory otherwise."""

import re

import pytest

from spinir.errors import InvalidShader
from spinir.nir import cfg
from spinir.nir.ir import Block
from spinir.nir.text.parser import parse
from spinir.nir.validate import validate

PRELUDE = """
decl_type S { int a }
decl_var shared S s
decl_var shared vec2 v
decl_var shader_in float x
decl_var uniform texture2D t
decl_function f (1 params)
    decl_param vec2 p
1 %b = undefined
32 %i = undefined
32x2 %w = undefined
32 %s = deref_var &s
32 %v = deref_var &v
32 %x = deref_var &x
32 %t = deref_var &t
"""

BROKEN = {
    "break": "a break must be in a loop",
    "loop { } continue { continue }": "a continue must be in the body",
    "return\n@keep ()": "a jump must end its block",
    "if %i { }": "the condition must be a boolean scalar, but is 32",
    "if %b { 32 %0 = undefined }\n@keep (%0)": "defined in b1, which does not dominate b3",
    "if %b { 32 %0 = undefined }\n32 %1 = phi %i, %0": "b1, which does not dominate b2",
    "if %b { }\n32 %0 = phi %i, %w": "is 32x2, but the phi is 32",
    "if %b { }\n@keep ()\n32 %0 = phi %i, %i": "a phi must come before",
    "32 %0 = iadd %i": "iadd takes 2 sources, not 1",
    "32 %0 = iadd %i, %w": "source 1 of iadd must be a 32-bit integer scalar, but is 32x2",
    "16 %0 = iadd %i, %i": "the result of iadd must be",
    "32 %0 = @barrier ()": "barrier has no result",
    "@barrier ()": "barrier needs the index execution_scope",
    "32 %0 = @reduce (%i) (reduction_op=isub)": "must be one of",
    "32 %0 = convert_alu_types %i (src_type=3, dest_type=int32)": "src_type must be a type",
    "32 %0 = convert_alu_types %i (src_type=int8, dest_type=int32)": "scalar of 32 bits",
    "32 %0 = bitcast %w": "differ in size",
    "32x2 %0 = matrix_column %w (column=0)": "has no column 0",
    "32 %0 = deref_var &s (ssbo S)": "the mode must be shared, not ssbo",
    "32 %0 = deref_struct &%s->a (shared uint)": "the type must be int, not uint",
    "32 %0 = deref_cast (S *)%i (global S)": "has 64 bits",
    "32 %0 = @load_deref (%s)": "S is no value",
    "32 %0 = @load_deref (%i)": "must be a pointer",
    "@store_deref (%v, %i)": "must be 32x2 to fit vec2",
    "@store_deref (%x, %i)": "shader_in cannot be written",
    "@copy_deref (%s, %v)": "vec2 cannot be copied to S",
    "call f": "f takes 1 arguments, not 0",
    "call f %i": "must be 32x2 for a parameter vec2",
    "32 %0 = @load_param () (param_idx=0)": "there is no parameter 0",
    "call main": "main is recursive",
    "32 %0 = (float32)txl %t (texture_deref), %w (coord)": "txl needs the source lod",
    "32 %0 = (float32)txs %v (texture_deref)": "must point at an image, not vec2",
    "32 %0 = (float32)txs %t (texture_deref), %t (sampler_deref)": "must point at a sampler",
}


@pytest.mark.parametrize("body", BROKEN)
def test_text_that_breaks_a_rule(body):
    with pytest.raises(InvalidShader, match=re.escape(BROKEN[body])):
        parse(PRELUDE + body)


def sum_in_a_loop():
    return parse("""
        decl_var int v
        32 %0 = deref_var &v
        32 %1 = @load_deref (%0)
        loop {
            32 %2 = phi %1, %3
            32 %3 = iadd %2, %1
        }
    """)


DAMAGE = {
    "listed twice": lambda f, instrs: f.body[2].instrs.append(instrs[1]),
    "not in this function": lambda f, instrs: f.body[0].instrs.pop(),
    "used before it is defined": lambda f, instrs: f.body[0].instrs.reverse(),
    "replaced, but is still listed": lambda f, instrs: setattr(instrs[1], "forward", instrs[0]),
    "each of 2 predecessors, but has 3": lambda f, instrs: instrs[2].add_src(instrs[1]),
    "v is not declared": lambda f, instrs: f.locals.clear(),
    "v is declared twice": lambda f, instrs: f.locals.extend(f.locals),
    "must end with a block": lambda f, instrs: f.body.pop(),
    "must take turns": lambda f, instrs: f.body.append(Block()),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_a_shader_that_a_pass_has_damaged(message):
    shader = sum_in_a_loop()
    DAMAGE[message](shader.main, cfg.instructions(shader.main))
    with pytest.raises(InvalidShader, match=message):
        validate(shader)


def test_the_fault_is_shown_in_the_listing():
    shader = sum_in_a_loop()
    shader.main.body[0].instrs.pop()
    with pytest.raises(InvalidShader) as error:
        validate(shader)
    message = "the source from b0 is a load_deref that is not in this function"
    assert str(error.value).startswith(f"error: invalid NIR in function main: {message}\n")
    assert f"%1 = phi b0: %?, b2: %2\n{' ' * 19}^^^ {message}\n" in str(error.value)
