"""The ops that are neither ALU ops nor intrinsics: constants, derefs, textures and control flow."""

from typing import Final

from spinir.nir import opcode
from spinir.nir.opcode import CONVERGENT, PURE, Op


def _deref(name: str, sources: str, doc: str) -> Op:
    return Op(name, opcode.DEREF, f"ptr <- {sources}", PURE, "", doc)


def _jump(name: str, doc: str) -> Op:
    return Op(name, opcode.JUMP, "", 0, "", doc)


def _tex(name: str, doc: str, traits: int = 0) -> Op:
    return Op(name, opcode.TEX, "t?x? <- ptr, ...", PURE | traits, "", doc, "dest_type")


# fmt: off
load_const: Final = Op("load_const", opcode.LOAD_CONST, "t?x?x? <-", PURE)
undefined: Final = Op("undefined", opcode.UNDEF, "any <-", PURE)
phi: Final = Op("phi", opcode.PHI, "any <- ...", opcode.REMOVABLE, "OpPhi")
call: Final = Op("call", opcode.CALL, "<- ...", CONVERGENT, "OpFunctionCall", "", "callee")

deref_var: Final = _deref("deref_var", "", "The address of a variable.")
deref_cast: Final = _deref("deref_cast", "any", "Gives a pointer or an address a type and a mode.")
deref_struct: Final = _deref("deref_struct", "ptr", "A member.")
deref_array: Final = _deref("deref_array", "ptr, n?x1", "An element, a column or a component.")
deref_ptr_as_array: Final = _deref("deref_ptr_as_array", "ptr, n?x1",
    "Steps a deref_cast by a signed multiple of its `ptr_stride`.")

break_: Final = _jump("break", "Leaves the innermost loop.")
continue_: Final = _jump("continue", "Goes to the innermost loop's continue list.")
return_: Final = _jump("return", "Leaves the function.")
halt: Final = _jump("halt", "Ends the invocation.")
unreachable: Final = _jump("unreachable", "No invocation comes here. One that does is ended.")

tex: Final = _tex("tex", "Samples at the level that derivatives choose.", CONVERGENT)
txb: Final = _tex("txb", "As tex, with a bias.", CONVERGENT)
txl: Final = _tex("txl", "Samples at a given level.")
txd: Final = _tex("txd", "Samples with given derivatives.")
txf: Final = _tex("txf", "Fetches a texel.")
txf_ms: Final = _tex("txf_ms", "Fetches one sample of a texel.")
txs: Final = _tex("txs", "The size of a level.")
tg4: Final = _tex("tg4", "Gathers `component` of four texels, at `tg4_offsets` if given.",
    CONVERGENT)
lod: Final = _tex("lod", "The level that tex would use, clamped and not.", CONVERGENT)
query_levels: Final = _tex("query_levels", "The number of levels.")
texture_samples: Final = _tex("texture_samples", "The number of samples.")

# What a texture op's sources can be, in the order in which it has them. Bit i of `imm` is set if
# it has the i-th. A combined image and sampler serves as both derefs.
TEX_SOURCES: Final = [
    "texture_deref", "sampler_deref", "coord", "projector", "comparator", "offset", "bias", "lod",
    "min_lod", "ms_index", "ddx", "ddy",
]
