"""Turn KHR cooperative matrices into an array in each invocation, and loops over it.

The invocations that own a matrix are its lanes. Counting its elements row by row, component `i`
of lane `l` is element `i * lanes + l`, so neighbouring lanes touch neighbouring memory. Where the
lanes do not divide the elements, the count wraps and the spare components are copies.

A product goes through shared memory, which any invocation may read at any subgroup size.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Final, final

from spinir.errors import Unsupported
from spinir.nir import cfg, constants, modes, op, opcode, types
from spinir.nir.builder import Builder
from spinir.nir.cfg import Graph
from spinir.nir.ir import Attrs, Instr, Shader, Variable
from spinir.nir.layout import Layout
from spinir.nir.opcode import OPS
from spinir.nir.retype import retype
from spinir.nir.rewrite import REMOVED, remove_dead_derefs, rewrite
from spinir.nir.types import Shape, Type
from spinir.passes.specialize import fix_matrix_lengths

_WORKGROUP_SCOPE: Final = 2
_SUMS_AT_ONCE: Final = 8  # enough to hide the latency of a multiply-add


def lower_cooperative_matrix(shader: Shader, *, subgroup_size: int = 32) -> bool:
    """Lower KHR cooperative matrices. The shader must be specialised and inlined."""
    if shader.entrypoint is None or not any(map(_involves_matrix, cfg.instructions(shader.main))):
        return False
    _Lowering(shader, subgroup_size).run()
    return True


def fix_lengths(shader: Shader, subgroup_size: int) -> None:
    """Make plain the constants that ask for a matrix's length, which arrays may be sized by."""
    if any(name.startswith("CooperativeMatrix") for name in shader.capabilities):
        invocations = math.prod([size.bits for size in shader.workgroup_size])
        fix_matrix_lengths(shader, lambda type: _Spread(type, invocations, subgroup_size).length)


def _is_matrix(type: Type | None) -> bool:
    return type is not None and type.kind == types.OPAQUE and type.name == types.COOPMAT


def _involves_matrix(instr: Instr) -> bool:
    if instr.op.kind == opcode.DEREF:
        return _is_matrix(instr.type)
    return _is_matrix(instr.shape.opaque) or instr.op is op.cmat_length


def _repeat(
    b: Builder, count: int, carried: list[Instr], body: Callable[[Instr, list[Instr]], list[Instr]]
) -> list[Instr]:
    """A counted loop, whose body is given the counter and what it returned the last time."""
    zero = b.imm_int(0)
    if count == 1:
        return body(zero, carried)
    loop = b.push_loop()
    counter = b.phi([zero, zero])
    phis = [b.phi([value, value]) for value in carried]
    b.jump_if(b.uge(counter, b.imm_int(count)), op.break_)
    for phi, value in zip(phis, body(counter, phis), strict=True):
        phi.b = value
    b.push_continue(loop)
    counter.b = b.iadd(counter, b.imm_int(1))
    b.pop_loop(loop)
    return phis


def _each(b: Builder, count: int, body: Callable[[Instr], object]) -> None:
    def carrying_nothing(index: Instr, nothing: list[Instr]) -> list[Instr]:
        body(index)
        return nothing

    _repeat(b, count, [], carrying_nothing)


def _times(b: Builder, value: Instr, factor: int) -> Instr:
    return b.imul(value, b.imm_int(factor))


def _converted(b: Builder, value: Instr, source: Type, target: Type) -> Instr:
    if source is target:
        return value
    if source.base == target.base == types.FLOAT:
        return b.resize(op.f2f, value, target.shape.bits)
    if source.base & types.ANY_INT and target.base & types.ANY_INT:
        return b.resize(op.i2i if source.base == types.INT else op.u2u, value, target.shape.bits)
    return b.emit(
        op.convert_alu_types, [value], target.shape, {"src_type": source, "dest_type": target}
    )


@final
class _Spread:
    """How one type of matrix is spread over its lanes."""

    def __init__(self, type: Type, invocations: int, subgroup_size: int) -> None:
        self.element = type.element
        self.of_workgroup = type.parameters[0].bits == _WORKGROUP_SCOPE
        self.rows = type.parameters[1].bits
        self.columns = type.parameters[2].bits
        self.size = self.rows * self.columns
        self.lanes = invocations if self.of_workgroup else min(subgroup_size, invocations)
        if invocations % self.lanes:
            raise Unsupported(
                f"cooperative matrices need full subgroups, but {invocations} invocations "
                f"do not fill subgroups of {subgroup_size}"
            )
        if self.size == 0:
            raise Unsupported(f"a cooperative matrix has {self.rows} x {self.columns} elements")
        self.length = -(-self.size // self.lanes)
        self.teams = invocations // self.lanes  # how many such matrices a workgroup has

    def lane(self, b: Builder) -> Instr:
        kind = op.load_local_invocation_index if self.of_workgroup else op.load_subgroup_invocation
        return b.emit(kind, [])

    def number(self, b: Builder, component: Instr) -> Instr:
        """Which element a component is, before the count wraps."""
        return b.iadd(_times(b, component, self.lanes), self.lane(b))

    def position(self, b: Builder, component: Instr) -> tuple[Instr, Instr]:
        """Its row and column, in a form that shows what is uniform and what is loop-invariant."""
        lanes, lane, columns = self.lanes, self.lane(b), b.imm_int(self.columns)
        if self.columns % lanes == 0:
            per_row = b.imm_int(self.columns // lanes)
            return b.udiv(component, per_row), b.iadd(
                _times(b, b.umod(component, per_row), lanes), lane
            )
        if lanes % self.columns == 0 and self.size % lanes == 0:
            first_row = _times(b, component, lanes // self.columns)
            return b.iadd(first_row, b.udiv(lane, columns)), b.umod(lane, columns)
        number = b.umod(self.number(b, component), b.imm_int(self.size))
        return b.udiv(number, columns), b.umod(number, columns)

    def for_owned(self, b: Builder, body: Callable[[Instr], object]) -> None:
        """Loop over the components that are not spare."""

        def guarded(component: Instr) -> None:
            branch = b.push_if(b.ult(self.number(b, component), b.imm_int(self.size)))
            body(component)
            b.pop_if(branch)

        _each(b, self.length, guarded if self.size % self.lanes else body)

    def barrier(self, b: Builder) -> None:
        scope = "WORKGROUP" if self.of_workgroup else "SUBGROUP"
        attrs: Attrs = {
            "execution_scope": scope,
            "memory_scope": scope,
            "mem_semantics": "ACQ|REL",
            "mem_modes": modes.SHARED.name,
        }
        b.emit(op.barrier, [], None, attrs)


@final
class _Lowering:
    """Each matrix value gets a local array, which the instruction that defines it fills."""

    def __init__(self, shader: Shader, subgroup_size: int) -> None:
        self.shader = shader
        self.subgroup_size = subgroup_size
        self.invocations = math.prod([size.bits for size in shader.workgroup_size])
        self.b = Builder(shader, shader.main)
        self.arrays: dict[Instr, Variable] = {}
        self.scratch: dict[Type, Variable] = {}

    def run(self) -> None:
        self.lower_phis()
        retype(self.shader, lambda type: self.array_type(type) if _is_matrix(type) else type)
        on = [kind for kind in OPS.values() if kind.name.startswith("cmat_")]
        on += [op.load_deref, op.store_deref, op.load_spec_const, op.undefined, op.bcsel]
        rewrite(self.shader, on, self.lower)
        for instr in cfg.instructions(self.shader.main):
            if instr.op is op.deref_var:
                instr.type = instr.var.type  # the scratch arrays may have grown
        remove_dead_derefs(self.shader.main)

    def spread(self, type: Type | None) -> _Spread:
        assert type is not None
        return _Spread(type, self.invocations, self.subgroup_size)

    def array_type(self, type: Type) -> Type:
        return types.array(type.element, self.spread(type).length)

    def lower_phis(self) -> None:
        """Carry each matrix phi through a local, which the edges store to."""
        b, graph = self.b, Graph(self.shader.main)
        for block in graph.blocks:
            phis = block.phis
            for phi in phis:
                if phi.shape.opaque is None or not _is_matrix(phi.shape.opaque):
                    continue
                carrier = b.local("matrix_phi", phi.shape.opaque)
                b.take_source(phi)
                for position, source in enumerate(graph.predecessors[block.index]):
                    b.instrs = []
                    b.store_var(carrier, phi.src(position))
                    end = len(source.instrs) - int(source.jump is not None)
                    source.instrs[end:end] = b.instrs
                b.instrs = []
                phi.op = op.load_deref
                phi.set_srcs([b.deref_var(carrier)])
                block.instrs.remove(phi)
                start = len([instr for instr in phis if instr.op is op.phi])
                block.instrs[start:start] = b.instrs + [phi]

    # Components

    def at(self, matrix: Instr, component: Instr) -> Instr:
        if matrix not in self.arrays:
            assert matrix.shape.opaque is not None
            self.arrays[matrix] = self.b.local("matrix", self.array_type(matrix.shape.opaque))
        return self.b.deref_array(self.b.deref_var(self.arrays[matrix]), component)

    def get(self, matrix: Instr, component: Instr) -> Instr:
        return self.b.load_deref(self.at(matrix, component))

    def lower(self, b: Builder, instr: Instr) -> Instr | None:
        self.b = b
        kind, type = instr.op, instr.shape.opaque
        if kind is op.cmat_length:
            matrix = instr.attr("cmat_type")
            assert isinstance(matrix, Type)
            return b.imm_int(self.spread(matrix).length)
        if kind is op.cmat_extract:
            return self.get(instr.a, instr.b)
        if kind is op.cmat_store:
            self.store(instr)
            return REMOVED
        if kind is op.store_deref and _is_matrix(instr.b.shape.opaque):
            length = self.spread(instr.b.shape.opaque).length
            _each(
                b, length, lambda i: b.store_deref(b.deref_array(instr.a, i), self.get(instr.b, i))
            )
            return REMOVED
        if not _is_matrix(type):
            return None
        if kind is op.cmat_muladd:
            self.multiply_add(instr)
        elif kind is not op.undefined:
            length = self.spread(type).length
            _each(b, length, lambda i: b.store_deref(self.at(instr, i), self.component(instr, i)))
        if kind is op.cmat_insert:
            b.store_deref(self.at(instr, instr.c), instr.b)
        return self.stand_in(instr)

    def stand_in(self, matrix: Instr) -> Instr:
        """Later uses are redirected to this, which is in no block and only names the array."""
        twin = Instr(op.undefined, matrix.shape)
        if matrix in self.arrays:
            self.arrays[twin] = self.arrays[matrix]
        return twin

    def component(self, instr: Instr, i: Instr) -> Instr:
        """One component of the matrix that an instruction gives."""
        b, kind = self.b, instr.op
        spread = self.spread(instr.shape.opaque)
        shape = spread.element.shape
        if kind is op.load_deref:
            return b.load_deref(b.deref_array(instr.a, i))
        if kind is op.cmat_load:
            return self.access(
                instr, b.load_deref(self.in_memory(instr.a, instr.b, instr.c, spread, i))
            )
        if kind is op.load_spec_const:
            is_filled = instr.constant.kind in (constants.COMPOSITE, constants.SPLAT)
            return b.const(shape, instr.constant.parts[0].bits if is_filled else 0)
        if kind is op.cmat_construct:
            return instr.a
        if kind is op.bcsel:
            return b.bcsel(instr.a, self.get(instr.b, i), self.get(instr.c, i))
        if kind is op.cmat_insert or kind is op.cmat_bitcast or kind is op.cmat_change_use:
            return self.get(instr.a, i)
        if kind is op.cmat_convert:
            return self.convert(instr, self.get(instr.a, i), shape)
        if kind is op.cmat_unary_op:
            return self.arithmetic(instr, spread.element, [self.get(instr.a, i)])
        if kind is op.cmat_binary_op or kind is op.cmat_scalar_op:
            other = instr.b if kind is op.cmat_scalar_op else self.get(instr.b, i)
            return self.arithmetic(instr, spread.element, [self.get(instr.a, i), other])
        raise Unsupported(f"{kind.name}, of SPV_NV_cooperative_matrix2, cannot be run")

    def convert(self, instr: Instr, value: Instr, shape: Shape) -> Instr:
        source, target = instr.attr("src_type"), instr.attr("dest_type")
        assert isinstance(source, Type)
        assert isinstance(target, Type)
        if instr.attr("rounding_mode") or instr.attr("saturate"):
            return self.b.emit(op.convert_alu_types, [value], shape, instr.attrs)
        return _converted(self.b, value, source, target)

    def arithmetic(self, instr: Instr, element: Type, operands: list[Instr]) -> Instr:
        b = self.b
        is_narrow = element.base & types.ANY_FLOAT and element.base != types.FLOAT
        wide = types.FLOAT_TYPE if is_narrow else element
        widened = [_converted(b, operand, element, wide) for operand in operands]
        return _converted(b, b.emit(OPS[instr.str_attr("alu_op")], widened), wide, element)

    # Memory

    def in_memory(
        self, start: Instr, order: Instr, stride: Instr, spread: _Spread, i: Instr
    ) -> Instr:
        """A deref of a component. The stride counts what `start` points at, whatever that is."""
        b, layout = self.b, Layout()
        is_untyped = start.type.kind == types.VOID
        pointee = types.numeric(types.UINT, 8) if is_untyped else start.type.without_arrays()
        row, column = spread.position(b, i)
        if order.is_const:
            major, minor = (column, row) if order.imm else (row, column)
        else:
            by_rows = b.ieq(order, b.imm_int(0))
            major, minor = b.bcsel(by_rows, row, column), b.bcsel(by_rows, column, row)
        lines = b.deref_cast(start, pointee, start.mode, layout.size(pointee))
        line = b.deref_ptr_as_array(lines, b.imul(major, b.resize(op.u2u, stride, 32)))
        elements = b.deref_cast(line, spread.element, start.mode, layout.size(spread.element))
        return b.deref_ptr_as_array(elements, minor)

    def access(self, original: Instr, access: Instr) -> Instr:
        access.flags = original.flags
        if original.has_attrs:
            access.set_attrs(original.attrs)
        return access

    def store(self, instr: Instr) -> None:
        spread = self.spread(instr.b.shape.opaque)

        def store_one(i: Instr) -> None:
            target = self.in_memory(instr.a, instr.c, instr.src(3), spread, i)
            self.access(instr, self.b.store_deref(target, self.get(instr.b, i)))

        spread.for_owned(self.b, store_one)

    # Products

    def multiply_add(self, instr: Instr) -> None:
        b, flags = self.b, instr.str_attr("operands")
        left, right = self.spread(instr.a.shape.opaque), self.spread(instr.b.shape.opaque)
        addend, result = self.spread(instr.c.shape.opaque), self.spread(instr.shape.opaque)
        is_float = bool(result.element.base & types.ANY_FLOAT)
        saturates = not is_float and "SaturatingAccumulation" in flags
        width = 64 if saturates else max(32, result.element.shape.bits)
        wide = types.numeric(types.FLOAT if is_float else types.INT, width)

        room = left.size + right.size
        scratch = self.scratch_for(wide, room * result.teams)
        team = b.imm_int(0) if result.teams == 1 else b.emit(op.load_subgroup_id, [])
        left_start = _times(b, team, room)
        right_start = b.iadd(left_start, b.imm_int(left.size))
        self.share(instr.a, _signed_as(left.element, "MatrixASigned" in flags), scratch, left_start)
        self.share(
            instr.b, _signed_as(right.element, "MatrixBSigned" in flags), scratch, right_start
        )
        result.barrier(b)

        at_once = math.gcd(result.length, _SUMS_AT_ONCE)
        addend_type = _signed_as(addend.element, "MatrixCSigned" in flags)
        result_type = _signed_as(result.element, "MatrixResultSigned" in flags)

        def read(start: Instr, offset: Instr) -> Instr:
            return b.load_deref(b.deref_array(b.deref_var(scratch), b.iadd(start, offset)))

        def some_components(batch: Instr) -> None:
            first = _times(b, batch, at_once)
            components = [b.iadd(first, b.imm_int(index)) for index in range(at_once)]
            positions = [result.position(b, i) for i in components]
            rows = [b.iadd(left_start, _times(b, row, left.columns)) for row, _ in positions]
            columns = [b.iadd(right_start, column) for _, column in positions]

            def add_products(k: Instr, sums: list[Instr]) -> list[Instr]:
                below = _times(b, k, right.columns)
                added: list[Instr] = []
                for row, column, total in zip(rows, columns, sums, strict=True):
                    x, y = read(row, k), read(column, below)
                    added.append(b.ffma(x, y, total) if is_float else b.iadd(b.imul(x, y), total))
                return added

            sums = [_converted(b, self.get(instr.c, i), addend_type, wide) for i in components]
            for i, total in zip(
                components, _repeat(b, left.columns, sums, add_products), strict=True
            ):
                if saturates:
                    attrs: Attrs = {"src_type": wide, "dest_type": result_type, "saturate": 1}
                    total = b.emit(op.convert_alu_types, [total], result_type.shape, attrs)
                else:
                    total = _converted(b, total, wide, result_type)
                b.store_deref(self.at(instr, i), total)

        _each(b, result.length // at_once, some_components)
        result.barrier(b)  # before the next product overwrites the scratch array

    def scratch_for(self, element: Type, length: int) -> Variable:
        if element not in self.scratch:
            self.scratch[element] = Variable(
                "matrix_scratch", types.array(element, 1), modes.SHARED
            )
            self.shader.variables.append(self.scratch[element])
        scratch = self.scratch[element]
        scratch.type = types.array(element, max(length, scratch.type.length))
        return scratch

    def share(self, matrix: Instr, element: Type, scratch: Variable, start: Instr) -> None:
        """Write a matrix to the scratch array, by rows, and widened once and for all."""
        b, spread = self.b, self.spread(matrix.shape.opaque)

        def write(i: Instr) -> None:
            value = _converted(b, self.get(matrix, i), element, scratch.type.element)
            place = b.iadd(start, spread.number(b, i))
            b.store_deref(b.deref_array(b.deref_var(scratch), place), value)

        spread.for_owned(b, write)


def _signed_as(element: Type, is_signed: bool) -> Type:
    """A product's operands, not its types, say which integers have a sign."""
    if element.base & types.ANY_FLOAT:
        return element
    return types.numeric(types.INT if is_signed else types.UINT, element.shape.bits)
