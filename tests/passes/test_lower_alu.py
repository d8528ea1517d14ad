"""Each compound op, lowered and then calculated, against NumPy."""

import numpy as np
import pytest

from spinir.nir import cfg, evaluate, ir, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.text.parser import parse
from spinir.nir.validate import validate
from spinir.passes.lower_alu import RULES
from spinir.passes.registry import run_pass
from support.values import calculate, packed, shape_for, unpacked

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def lowered(name, sources, like, lowering="lower_alu"):
    shader = parse("impl main {}")
    b = Builder(shader, shader.main)
    b.instrs = shader.main.body[0].instrs
    inputs = [b.const(shape_for(source), packed(source)) for source in sources]
    result = b.emit(op.OPS[name], inputs, shape_for(like))
    if result.op is op.fdot_mixed:
        floats = [types.numeric(types.FLOAT, source.shape.bits) for source in inputs]
        result.set_attrs(dict(zip(result.op.attributes, floats, strict=True)))
    result.flags = ir.EXACT
    b.emit(op.keep, [result])
    run_pass(shader, lowering)
    validate(shader)
    instrs = cfg.instructions(shader.main)
    assert all(instr.flags & ir.EXACT for instr in instrs if instr.op.kind == opcode.ALU)
    assert all(instr.shape.columns == 1 and instr.op is not result.op for instr in instrs)
    columns = calculate(shader)
    return unpacked(evaluate.pack(result.shape.bits * result.shape.components, columns), like)


def draw(rng, form):
    """`f4:3x2` is a float32 matrix of three rows; no size is a scalar."""
    dtype, _, size = form.partition(":")
    shape = [int(extent) for extent in size.split("x") if extent]
    if dtype[0] == "f":
        return np.array(rng.uniform(-2, 2, shape), dtype)
    if dtype == "?":
        return np.array(rng.random(shape) < rng.choice([0.1, 0.9]))
    return np.array(rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, True))


def whole(dtype, function):
    """A function of Python's unbounded integers, applied to each component."""
    return lambda *vectors: np.array(list(map(function, *[v.tolist() for v in vectors])), dtype)


def smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def refract(incident, normal, eta):
    cosine = np.dot(normal, incident)
    k = 1 - eta * eta * (1 - cosine * cosine)
    return incident * 0 if k < 0 else eta * incident - (eta * cosine + np.sqrt(k)) * normal


def cube(direction):
    """The face and the place on it, by the table in Vulkan's "Cube Map Face Selection"."""
    x, y, z = direction
    axis = 2 - np.argmax(abs(direction)[::-1])
    face = 2 * axis + (direction[axis] < 0)
    place = np.array([(-z, -y), (z, -y), (x, z), (x, -z), (x, -y), (-x, -y)][face])
    return np.float32(face), place / abs(direction[axis]) / 2 + 0.5


def dot(first, second, result="i4"):
    def expected(a, b, addend=None):
        if a.ndim == 0:
            a, b = a.reshape(1).view(first), b.reshape(1).view(second)
        total, info = int(np.dot(a.astype(np.int64), b.astype(np.int64))), np.iinfo(result)
        if addend is None:
            return np.int64(total).astype(result)
        return np.array(np.clip(total + int(addend), info.min, info.max), result)

    return expected


def pack(dtype):
    top = np.iinfo(dtype).max
    low = -1 if dtype[0] == "i" else 0
    return lambda v: np.rint(np.clip(v, low, 1) * np.float32(top)).astype(dtype).view("u4")[0]


def unpack(dtype):
    return lambda p: np.maximum(p.reshape(1).view(dtype) / np.iinfo(dtype).max, -1).astype("f4")


def bfdot(a, b):
    x, y = [(each.view("u2").astype("u4") << 16).view("f4") for each in (a, b)]
    bits = np.array(x[0] * y[0] + x[1] * y[1]).view("u4")
    return np.uint16(bits + 0x7FFF + (bits >> 16 & 1) >> 16)


def ranges(letter, dtype):
    forms = " ".join([f"{dtype}:3"] * 3)
    yield f"{letter}clamp", forms, np.clip
    for place, word in enumerate(("min", "med", "max")):
        yield f"{letter}{word}3", forms, lambda *three, place=place: np.sort(three, axis=0)[place]


CASES = [
    *ranges("f", "f4"), *ranges("i", "i2"), *ranges("u", "u8"),
    ("nmin", "f4:2 f4:2", np.fmin),
    ("nmax", "f4:2 f4:2", np.fmax),
    ("nclamp", "f4 f4 f4", np.clip),
    ("flrp", "f8:3 f8:3 f8:3", lambda x, y, a: x + (y - x) * a),
    ("fstep", "f2:4 f2:4", lambda edge, x: (x >= edge).astype(x.dtype)),
    ("fsmoothstep", "f4:3 f4:3 f4:3", smoothstep),
    ("fradians", "f8:2", np.radians),
    ("fdegrees", "f4", np.degrees),
    ("modf_fract", "f4:4", lambda x: np.modf(x)[0]),
    ("bany", "?:4", np.any),
    ("ball", "?:3", np.all),
    *[(f"fdot{n}", f"f4:{n} f4:{n}", np.dot) for n in op.fdot],
    ("bfdot", "f2:2 f2:2", bfdot),
    ("flength", "f4:3", np.linalg.norm),
    ("flength", "f4", np.abs),
    ("fdistance", "f8:4 f8:4", lambda a, b: np.linalg.norm(a - b)),
    ("fnormalize", "f4:3", lambda a: a / np.linalg.norm(a)),
    ("fnormalize", "f4", np.sign),
    ("fcross", "f4:3 f4:3", np.cross),
    ("ffaceforward", "f4:2 f4:2 f4:2", lambda n, i, ref: n if np.dot(ref, i) < 0 else -n),
    ("freflect", "f4:3 f4:3", lambda i, n: i - 2 * np.dot(n, i) * n),
    ("freflect", "f4 f4", lambda i, n: i - 2 * n * i * n),
    ("frefract", "f4:3 f4:3 f4", refract),
    ("frefract", "f8:2 f8:2 f4", lambda i, n, eta: refract(i, n, float(eta))),
    ("cube_face_index_amd", "f4:3", lambda direction: cube(direction)[0]),
    ("cube_face_coord_amd", "f4:3", lambda direction: cube(direction)[1]),
    ("sdot", "u4 u4", dot("i1", "i1")),
    ("sdot", "i2:3 i2:3", dot("", "", "i8")),
    ("udot", "u4 u4", dot("u1", "u1", "u2")),
    ("udot", "u1:4 u1:4", dot("", "", "u1")),
    ("sudot", "u4 u4", dot("i1", "u1", "i8")),
    ("sdot_iadd_sat", "u4 u4 i4", dot("i1", "i1")),
    ("udot_uadd_sat", "u4 u4 u4", dot("u1", "u1", "u4")),
    ("sudot_iadd_sat", "i1:4 u1:4 i4", dot("", "")),
    ("pack_snorm_4x8", "f4:4", pack("i1")),
    ("pack_unorm_4x8", "f4:4", pack("u1")),
    ("pack_snorm_2x16", "f4:2", pack("i2")),
    ("pack_unorm_2x16", "f4:2", pack("u2")),
    ("pack_half_2x16", "f4:2", lambda v: v.astype("f2").view("u4")[0]),
    ("unpack_snorm_4x8", "u4", unpack("i1")),
    ("unpack_unorm_4x8", "u4", unpack("u1")),
    ("unpack_snorm_2x16", "u4", unpack("i2")),
    ("unpack_unorm_2x16", "u4", unpack("u2")),
    ("unpack_half_2x16", "u4", lambda p: p.reshape(1).view("f2").astype("f4")),
    ("transpose", "f2:3x2", np.transpose),
    ("matrix_times_scalar", "f4:2x4 f4", np.multiply),
    ("matrix_times_vector", "f4:3x2 f4:2", np.matmul),
    ("vector_times_matrix", "f4:3 f4:3x4", np.matmul),
    ("matrix_times_matrix", "f4:2x3 f4:3x4", np.matmul),
    ("outer_product", "f4:4 f4:3", np.outer),
    *[("determinant", f"f8:{n}x{n}", np.linalg.det) for n in (2, 3, 4)],
    *[("matrix_inverse", f"f8:{n}x{n}", np.linalg.inv) for n in (2, 3, 4)],
    ("uclz", "u1:4", whole("u1", lambda a: 8 - a.bit_length())),
    ("uctz", "u1:4", whole("u1", lambda a: f"{a:08b}"[::-1].find("1") % 9)),
    ("uabs_isub", "i1:4 i1:4", whole("u1", lambda a, b: abs(a - b))),
    ("uabs_usub", "u8:2 u8:2", whole("u8", lambda a, b: abs(a - b))),
    *[(f"{t}hadd", f"{t}4:3 {t}4:3", whole(f"{t}4", lambda a, b: a + b >> 1)) for t in "iu"],
    *[(f"{t}rhadd", f"{t}8:3 {t}8:3", whole(f"{t}8", lambda a, b: a + b + 1 >> 1)) for t in "iu"],
    ("isub_sat", "i1:4 i1:4", whole("i1", lambda a, b: max(-128, min(a - b, 127)))),
    ("usub_sat", "u2:4 u2:4", whole("u2", lambda a, b: max(0, a - b))),
    ("imul_32x16", "i4:2 i4:2", lambda a, b: a * b.astype("i2")),
    ("umul_32x16", "u4:2 u4:2", lambda a, b: a * b.astype("u2")),
    ("fdot_mixed", "f2:2 f2:2 f4", lambda a, b, c: a.astype("f4") @ b.astype("f4") + c),
]  # fmt: skip


@pytest.mark.parametrize(("name", "forms", "reference"), CASES, ids=[case[0] for case in CASES])
def test_lowering_agrees_with_numpy(name, forms, reference):
    rng = np.random.default_rng(7)
    for _ in range(20):
        sources = [draw(rng, form) for form in forms.split()]
        expected = np.asarray(reference(*sources))
        found = lowered(name, sources, expected)
        if expected.dtype.kind == "f":
            tolerance = 64 * np.finfo(expected.dtype).eps * max(1, abs(expected).max()) ** 2
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
        else:
            np.testing.assert_array_equal(found, expected)


def test_every_alu_op_has_a_meaning_and_every_rule_a_case():
    moves = {op.mov, op.matrix_column, op.vector_extract, op.vector_insert, op.convert_alu_types}
    for kind in op.OPS.values():
        if kind.kind == opcode.ALU and not (kind.has_evaluator or kind.traits & opcode.REPACK):
            assert kind in RULES or kind in moves or evaluate.gathers(kind), kind
    assert {kind.name for kind in RULES} == {case[0] for case in CASES}


def f4(*values):
    return np.array(values, "f4")


@pytest.mark.parametrize(("name", "sources", "expected"), [
    ("nmin", [f4(np.nan, 1), f4(2, np.nan)], f4(2, 1)),
    ("nclamp", [f4(np.nan), f4(0), f4(1)], f4(0)),
    ("modf_fract", [f4(np.inf, -np.inf, -2, -0.25)], f4(0, -0.0, -0.0, -0.25)),
    ("fstep", [f4(1, 1), f4(1, 0)], f4(1, 0)),
    ("flrp", [f4(1e30, 3), f4(3, 1e30), f4(1, 0)], f4(3, 3)),
    ("fnormalize", [f4(41, 0)], f4(1, 0)),
    ("cube_face_index_amd", [f4(1, 1, -1)], f4(5)),
    ("unpack_snorm_2x16", [np.uint32(0x7FFF8000)], f4(-1, 1)),
    ("sdot_iadd_sat", [np.uint32(0xFF), np.uint32(2), np.int32(1 - 2**31)], np.int32(-(2**31))),
    ("uclz", [np.uint64([0, 1, 2**63])], np.uint64([64, 63, 0])),
    ("uctz", [np.uint16([0, 1, 2**15])], np.uint16([16, 0, 15])),
    ("udot_uadd_sat", [np.uint32(0xFF), np.uint32(2), np.uint32(2**32 - 9)], np.uint32(2**32 - 1)),
])  # fmt: skip
def test_edges_to_the_bit(name, sources, expected):
    assert lowered(name, sources, expected).tobytes() == expected.tobytes()


@pytest.mark.parametrize("size", [2, 3, 4, 8])
def test_dynamic_components_become_selections(size):
    vector = np.arange(10, 10 + size, dtype="u2")
    for index in np.arange(size, dtype="u4"):
        changed = np.where(np.arange(size) == index, np.uint16(99), vector)
        found = lowered("vector_insert", [vector, np.uint16(99), index], vector, "expand_like_mesa")
        np.testing.assert_array_equal(found, changed)
        shader = parse(f"""
            16x{size} %v = load_const ({", ".join(map(str, vector))})
            32 %i = @load_local_invocation_index
            16 %c = vector_extract %v, %i
            @keep (%c)
        """)
        assert run_pass(shader, "expand_like_mesa") and "vector_extract" not in str(shader)
        assert calculate(shader, lambda _, index=index: int(index)) == [vector[index]]
