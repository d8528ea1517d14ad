"""Finds the descriptor that an image or sampler value names.

Mostly the value is a deref of its variable. One that passes through a phi, a bcsel or a local is
turned into a number, with its variable's position above the index of its element.
"""

from typing import Final, final

from spinir.nir import cfg, derefs, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.ir import Instr, Shader
from spinir.nir.rewrite import rewrite
from spinir.nir.types import Type
from spinir.passes.images.surface import Bound, Descriptor, Resource

_ELEMENT_BITS: Final = 20
_LAST_ELEMENT: Final = (1 << _ELEMENT_BITS) - 1


@final
class Handles:
    def __init__(self, shader: Shader, bound: list[Bound]) -> None:
        resources = [Resource(shader, entry) for entry in bound]
        self._resources = {resource.variable: resource for resource in resources}
        self._numbered: list[Resource] = []
        self._number_those_that_travel(shader)

    def candidates(self, b: Builder, deref: Instr) -> tuple[Instr | None, list[Descriptor]]:
        """What a deref may name, and a value to pick among them by `Bound.position`."""
        variable = derefs.variable_of(deref)
        if variable is not None:
            return None, [Descriptor(b, self._resources[variable], _element(b, deref))]
        number = deref
        while number.op is op.deref_cast:
            number = number.a
        element = b.iand(number, b.imm_int(_LAST_ELEMENT))
        found = [
            Descriptor(b, resource, element if resource.variable.type.kind == types.ARRAY else None)
            for resource in self._numbered
            if _serves_as(resource.variable.type.without_arrays(), deref.type)
        ]
        return b.ushr(number, b.imm_int(_ELEMENT_BITS)), found

    def _number_those_that_travel(self, shader: Shader) -> None:
        uses = [
            (instr, position, source)
            for instr in cfg.instructions(shader.main)
            if instr.op is op.phi or instr.op is op.bcsel or instr.op is op.store_deref
            for position, source in enumerate(instr.srcs)
            if _is_handle(source)
        ]
        if not uses:
            return
        travelling = {source for _, _, source in uses}
        numbers: dict[Instr, Instr] = {}

        def add_number(b: Builder, deref: Instr) -> Instr | None:
            if deref in travelling:
                numbers[deref] = self._number(b, deref)
            return deref

        rewrite(shader, [op.deref_var, op.deref_array, op.deref_cast], add_number)
        for instr, position, source in uses:
            instr.set_src(position, numbers[source])

    def _number(self, b: Builder, deref: Instr) -> Instr:
        variable = derefs.variable_of(deref)
        if variable is None:
            while deref.op is op.deref_cast:
                deref = deref.a
            return deref
        resource = self._resources[variable]
        if resource not in self._numbered:
            self._numbered.append(resource)
        first, element = b.imm_int(resource.bound.position << _ELEMENT_BITS), _element(b, deref)
        return first if element is None else b.ior(first, b.umin(element, b.imm_int(_LAST_ELEMENT)))


def _is_handle(value: Instr) -> bool:
    return value.op.kind == opcode.DEREF and value.mode.read_only and value.type.is_handle


def _element(b: Builder, deref: Instr) -> Instr | None:
    """The index into a descriptor array, with any arrays of arrays flattened."""
    if deref.op is op.deref_var:
        return None
    outer = _element(b, deref.a)
    if deref.op is op.deref_cast:
        return outer
    index = b.resize(op.u2u, deref.b, 32)
    return index if outer is None else b.iadd(b.imul(outer, b.imm_int(deref.a.type.length)), index)


def _serves_as(declared: Type, wanted: Type) -> bool:
    if wanted.kind == types.SAMPLER or declared.kind == types.SAMPLER:
        return declared.kind != types.IMAGE and wanted.kind == types.SAMPLER
    images = [
        each.element if each.kind == types.SAMPLED_IMAGE else each for each in (declared, wanted)
    ]
    first, second = images[0].image, images[1].image
    alike = first.multisampled == second.multisampled and first.format == second.format
    return alike and first.sampled == second.sampled and types.matches(images[0], images[1])
