"""Turns the log of a run into reports, in the user's own names."""

from __future__ import annotations

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from spinir.nir import modes, op
from spinir.passes import synthetic
from spinir.passes.images import surface
from spinir.runtime.buffers import view
from spinir.runtime.device import Launch, Triple
from spinir.sanitizer import checks, names
from spinir.sanitizer.checks import (
    BarrierCheck,
    BoundsCheck,
    Check,
    FloatCheck,
    Origin,
    RaceCheck,
    UseCheck,
)
from spinir.sanitizer.instrument import bounds
from spinir.sanitizer.instrument.shader import Instrumented
from spinir.sanitizer.instrument.survey import Access, Kind
from spinir.sanitizer.instrument.taints import DETAIL_BITS
from spinir.sanitizer.reports import Mark, Report, merged
from spinir.sanitizer.spans import Bound

_DONE: Final = {
    Kind.READ: "read",
    Kind.WRITE: "written",
    Kind.ATOMIC: "changed atomically",
    Kind.ATOMIC_READ: "read atomically",
}
_FENCES: Final = {
    "shared": "memoryBarrierShared()",
    "ssbo": "memoryBarrierBuffer()",
    "image": "memoryBarrierImage()",
}
_LAST_DETAIL: Final = (1 << DETAIL_BITS) - 1


class _Hit(NamedTuple):
    times: int
    workgroup: int
    invocation: int
    values: list[int]


class LogReader:
    def __init__(self, instrumented: Instrumented, launch: Launch, bound: Bound, span: int) -> None:
        self.instrumented = instrumented
        self.program = instrumented.program
        self.launch = launch
        self.bound = bound
        self.span = span

    def reports(self, log: NDArray[np.uint32]) -> list[Report]:
        found: list[Report] = []
        for check, row in zip(self.instrumented.checks, log[1:].tolist(), strict=True):
            if row[0]:
                report = self._report(check, _Hit(row[0], row[1], row[2], row[3:]))
                report.count, report.sizes = row[0], [self.program.subgroup_size]
                found.append(report)
        # A read that races, or is out of bounds, may find nothing written. That is no second fault.
        explained = {
            mark.instr
            for report in found
            if report.kind in (checks.RACE, checks.OUT_OF_BOUNDS)
            for mark in report.marks
        }
        return merged(
            report
            for report in found
            if report.kind != checks.UNINITIALIZED_READ or report.marks[0].instr not in explained
        )

    def _report(self, check: Check, hit: _Hit) -> Report:
        if isinstance(check, RaceCheck):
            return self._race(check, hit)
        if isinstance(check, BoundsCheck):
            return self._bounds(check, hit)
        if isinstance(check, BarrierCheck):
            return self._barrier(check, hit)
        return self._use(check, hit) if isinstance(check, UseCheck) else self._float(check, hit)

    def _workgroup(self, number: int) -> str:
        groups, base = self.launch.groups, self.launch.base
        extent = [count + first for count, first in zip(groups, base, strict=True)]
        return _id(self.instrumented.placement.workgroup(number, groups, base), extent)

    def _who(self, workgroup: int, invocation: int) -> str:
        local = _id(self.instrumented.placement.invocation(invocation), self.program.workgroup_size)
        return f"invocation {local} of workgroup {self._workgroup(workgroup)}"

    def _element(self, access: Access, offset: int, descriptor: int) -> str:
        variable = access.variable
        if variable is None:
            return f"{names.of_access(access)}, at byte {offset:,} of its array,"
        if not access.is_texel:
            return names.at_offset(variable, offset, access.instr.a.type, descriptor)
        table = self.bound[synthetic.TABLE_SET, variable.binding][0]
        row = np.frombuffer(view(table), np.uint32)[descriptor * surface.ROW_WORDS :].tolist()
        texel = offset // variable.type.without_arrays().members[0].type.stride
        y, x = divmod(texel // max(row[surface.SAMPLES], 1), row[surface.WIDTH])
        z, y = divmod(y, row[surface.WIDTH + 1])
        place = _id((x, y, z), [2, row[surface.WIDTH + 1], z + 1])
        return f"texel {place} of {names.of_variable(variable)}"

    def _race(self, check: RaceCheck, hit: _Hit) -> Report:
        cell, descriptor, time, identity, is_past_barrier = hit.values
        number, invocation = divmod(identity, 1 << check.invocation_bits)
        access, other, workgroup = check.access, check.others[number - 1], (time - 1) // self.span
        element = self._element(access, cell * access.memory.cell, descriptor)
        actor = "invocation" if workgroup == hit.workgroup else "workgroup"
        if check.same_value:
            message = f"{element} is written with the same value by two {actor}s, in no set order"
        elif access.kind is other.kind:
            message = f"{element} is {_DONE[access.kind]} by two {actor}s, in no set order"
        else:
            message = (
                f"{element} is {_DONE[access.kind]} while another {actor} "
                f"{'writes' if other.kind.writes else 'reads'} it"
            )
        marks = [
            Mark(
                access.instr, f"{_DONE[access.kind]} by {self._who(hit.workgroup, hit.invocation)}"
            ),
            Mark(other.instr, f"{_DONE[other.kind]} by {self._who(workgroup, invocation)}"),
        ]
        notes = []
        if access.memory.places and other.place != access.place:
            notes.append(f"{names.of_access(other)} is bound to the same memory")
        if access.kind.is_atomic and other.kind.is_atomic:
            notes.append("the scope of the atomic does not take in both")
        elif workgroup == hit.workgroup and is_past_barrier:
            fence = _FENCES[access.storage]
            notes.append(f"a barrier lies between, but does not cover this memory: add {fence}")
        elif workgroup != hit.workgroup and check.lacks_coherent:
            notes.append("to be handed from one workgroup to another, memory must be `coherent`")
        kind = checks.SAME_VALUE_RACE if check.same_value else checks.RACE
        subject = min(names.of_access(access), names.of_access(other))
        return Report(kind, subject, message, marks, notes=notes)

    def _bounds(self, check: BoundsCheck, hit: _Hit) -> Report:
        number, unsigned, length = hit.values[:3]
        index, access = unsigned - (unsigned >> 31 << 32), check.access
        name = "a vector" if access is None else names.of_access(access)
        array = check.arrays[number] if number < len(check.arrays) else None
        if array is None and access is not None and access.variable is None:
            message = f"{name} lies outside every array that has a device address"
            if -length <= index < 2 * length:
                message = f"{name} is at byte {index:,} of an array of {length:,} bytes"
        elif array is None:
            message = f"{name} is reached at byte {index:,}, but has only {length:,} bytes"
        elif array == bounds.COORDINATE:
            message = f"coordinate {index} is outside {name}, whose extent there is {length}"
        else:
            if not isinstance(array, str):
                name = names.of_deref(array)
            elif access is not None and access.variable is not None:
                name = names.of_variable(access.variable) or name
            unit = array if isinstance(array, str) else "element"
            message = (
                f"index {index} is outside {name}, which has {length} {unit}{'s' * (length != 1)}"
            )
        done = "indexed" if access is None else _DONE[access.kind]
        marks = [Mark(check.instr, f"{done} by {self._who(hit.workgroup, hit.invocation)}")]
        return Report(checks.OUT_OF_BOUNDS, f"{name} {done}", message, marks)

    def _barrier(self, check: BarrierCheck, hit: _Hit) -> Report:
        everyone = self.program.invocations
        message = f"the barrier is reached by {hit.values[0]} of {everyone} invocations"
        label = f"{self._who(hit.workgroup, hit.invocation)} waits here"
        return Report(checks.DIVERGENT_BARRIER, "", message, [Mark(check.instr, label)])

    def _use(self, check: UseCheck, hit: _Hit) -> Report:
        number, detail = divmod(hit.values[0], 1 << DETAIL_BITS)
        use = Mark(check.instr, f"used by {self._who(hit.workgroup, hit.invocation)}")
        if not number:
            message = f"a value that was never written {check.use}"
            return Report(checks.UNINITIALIZED_READ, "", message, [use])
        origin = self.instrumented.origins[number - 1]
        subject, message, label = origin.cause, f"the result of {origin.cause}", "undefined here"
        if origin.kind == checks.INACTIVE_LANE:
            size = self.program.subgroup_size
            state = "is inactive" if detail < size else f"a subgroup of {size} does not have"
            lane = f"lane {detail}, which {state}," if detail < _LAST_DETAIL else "below lane 0"
            message, label = f"a value from {lane}", "read here"
        elif origin.kind == checks.UNINITIALIZED_READ:
            subject = names.of_variable(origin.variable) if origin.variable else origin.cause
            message = f"{_unwritten(origin, detail)} is read before it is written, and the value"
            label = "read here"
        return Report(
            origin.kind, subject, f"{message} {check.use}", [Mark(origin.instr, label), use]
        )

    def _float(self, check: FloatCheck, hit: _Hit) -> Report:
        instr = check.instr
        operands = np.array(hit.values[1:][: check.operands], np.uint32).view(np.float32)
        result = "NaN" if hit.values[0] else "an infinity"
        call = f"{instr.op.name}({', '.join(map(str, operands)) or '...'})"
        if instr.op in (op.reduce, op.inclusive_scan, op.exclusive_scan):
            call = f"a subgroup's {instr.str_attr('reduction_op')}"
        message = f"{call} gives {result} in {instr.shape.bits} bits"
        marks = [Mark(instr, f"in {self._who(hit.workgroup, hit.invocation)}")]
        return Report(checks.NON_FINITE, "", message, marks)


def _unwritten(origin: Origin, cell: int) -> str:
    variable = origin.variable
    if variable is None:
        return origin.cause
    name = names.of_deref(origin.instr.a)
    if cell < _LAST_DETAIL:
        name = names.at_offset(variable, cell * origin.cell, origin.instr.a.type)
    return f"shared {name}" if variable.mode is modes.SHARED and variable.name else name


def _id(id: Triple, extent: list[int]) -> str:
    """With as many axes as are in use."""
    axes = 3 if extent[2] > 1 else 2 if extent[1] > 1 else 1
    return str(id[0]) if axes == 1 else str(id[:axes])
