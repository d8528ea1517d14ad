"""Replace every image and texture op by the code for what is bound to it.

Where an op may meet several variables, formats or samplers, it becomes a row of `if`s over them.
"""

from collections.abc import Callable
from typing import Final

from spinir.errors import BindingError
from spinir.nir import op, rewrite, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.retype import retype
from spinir.nir.types import NO_VALUE
from spinir.passes.images import direct, sampling
from spinir.passes.images import surface as table
from spinir.passes.images.handles import Handles
from spinir.passes.images.sampling import Request, Sampling
from spinir.passes.images.surface import Bound, Descriptor, Surface
from spinir.passes.synthetic import either

_RESIDENCY: Final = [op.sparse_residency_code, op.is_sparse_texels_resident]


def lower_images(shader: Shader, bound: list[Bound]) -> None:
    """`bound` describes each image and sampler variable that the flat shader uses."""
    handles = Handles(shader, bound)

    def for_each(
        b: Builder, instr: Instr, deref: Instr, build: Callable[[Descriptor], Instr]
    ) -> Instr:
        position, found = handles.candidates(b, deref)
        cases = {descriptor.resource.bound.position: descriptor for descriptor in found}
        return _switch(b, instr, position, list(cases), lambda case: build(cases[case]))

    def for_image(b: Builder, instr: Instr, image: Descriptor) -> Instr:
        if instr.op in direct.QUERIES:
            return direct.query(image, instr)
        if instr.op in sampling.SAMPLES:
            return for_each(b, instr, instr.b, lambda state: _sample(instr, image, state))
        return _for_each_kind(instr, image, lambda kind: direct.access(Surface(image, kind), instr))

    def lower(b: Builder, instr: Instr) -> Instr:
        if instr.op in _RESIDENCY:  # every texel is resident
            return b.const(instr.shape, int(instr.op is op.is_sparse_texels_resident))
        return for_each(b, instr, instr.a, lambda image: for_image(b, instr, image))

    rewrite.rewrite(shader, direct.ACCESSES + direct.QUERIES + sampling.SAMPLES + _RESIDENCY, lower)
    rewrite.remove_dead_derefs(shader.main)
    shader.variables = [v for v in shader.variables if not v.type.without_arrays().is_handle]
    retype(shader, lambda type: types.UINT_TYPE if type.is_handle else type)


def _sample(instr: Instr, image: Descriptor, state: Descriptor) -> Instr:
    b, name = image.b, image.resource.name
    kinds, samplers = image.resource.bound.kinds, state.resource.bound.samplers
    if not kinds or not samplers:
        return b.const(instr.shape, 0)
    # Arrays may hold images and samplers that are never used together.
    objections = [[sampling.objection(instr, kind, each) for each in samplers] for kind in kinds]
    if all(all(row) for row in objections):
        raise BindingError(f"{name} cannot be sampled: {objections[0][0]}")
    with_lod = any(sampling.needs_lod(instr, kind, each) for kind in kinds for each in samplers)
    request = Request(b, instr, image.resource.info, with_lod)

    def sample(kind: int, sampler: int) -> Instr:
        if objections[kind][sampler]:
            return b.const(instr.shape, 0)
        return Sampling(request, Surface(image, kind), samplers[sampler]).build()

    def for_kind(kind: int) -> Instr:
        which = state.word(table.SAMPLER) if len(samplers) > 1 else None
        return _switch(b, instr, which, list(range(len(samplers))), lambda case: sample(kind, case))

    return _for_each_kind(instr, image, for_kind)


def _for_each_kind(instr: Instr, image: Descriptor, build: Callable[[int], Instr]) -> Instr:
    count = len(image.resource.bound.kinds)
    which = image.word(table.KIND) if count > 1 else None
    return _switch(image.b, instr, which, list(range(count)), build)


def _switch(
    b: Builder, instr: Instr, which: Instr | None, cases: list[int], build: Callable[[int], Instr]
) -> Instr:
    """What stands for `instr`: the case that equals `which`, or else the last, or else zero."""
    if not cases:
        return rewrite.REMOVED if instr.shape is NO_VALUE else b.const(instr.shape, 0)
    if which is None or len(cases) == 1:
        return build(cases[0])

    def arm(rest: list[int]) -> list[Instr]:
        value = _switch(b, instr, which, rest, build)
        return [] if instr.shape is NO_VALUE else [value]

    picked = b.ieq(which, b.imm_int(cases[0]))
    merged = either(b, picked, lambda: arm(cases[:1]), lambda: arm(cases[1:]))
    return merged[0] if merged else rewrite.REMOVED
