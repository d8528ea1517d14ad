"""Reads a module's declarations once, and then translates any of its entry points."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from spinir.errors import Unsupported, printable
from spinir.frontend import calls, cfg, constants, debug, decorate, extended, memory, scan
from spinir.frontend import types as type_declarations
from spinir.frontend.entities import EntryPoint, Routine
from spinir.frontend.reader import Reader, member_key
from spinir.frontend.support import CAPABILITIES
from spinir.nir import constants as nir_constants
from spinir.nir import decorations, modes, types
from spinir.nir.builder import Builder
from spinir.nir.constants import Constant
from spinir.nir.decorations import Decoration
from spinir.nir.ir import Shader, Variable, block_at
from spinir.profiles import Profile
from spinir.spirv import binary
from spinir.spirv import opcodes as spv
from spinir.spirv.grammar import implied_capabilities

_ADDRESS_BITS: Final = {"Physical32": 32, "Physical64": 64}


@final
class Module:
    """A SPIR-V module. With a profile, what that lacks is `Unsupported`."""

    def __init__(self, data: bytes, profile: Profile | None = None) -> None:
        self._r = Reader(binary.normalized(data))
        self._profile = profile
        self._header = self._r.shader  # what all of its shaders have in common
        self.entry_points: list[EntryPoint] = []
        self._variables: dict[int, Variable] = {}
        self._modes: dict[int, list[Decoration]] = {}  # by the function of an entry point
        self._routines: list[Routine] = []
        self._deferred: list[int] = []  # instructions that name what is declared after them
        self._has_memory_model = False
        self._read()

    def _read(self) -> None:
        r = self._r
        version = self._header.spirv_version = binary.word_at(r.data, binary.VERSION_WORD)
        at: i64 = binary.HEADER_WORDS
        while at < r.size:
            r.step_to(at)
            opcode = r.opcode
            if opcode == spv.OpConstant:
                constants.declare_number(r)
            elif opcode == spv.OpDecorate or opcode == spv.OpDecorateString:
                decorate.apply(r)
            elif opcode == spv.OpTypePointer:
                type_declarations.declare(r)
            elif opcode == spv.OpVariable:
                self._variables[r.id(2)] = memory.declare_global(r, r.type(), 4)
            elif opcode == spv.OpFunction:
                self._routines.append(scan.scan_function(r))
            elif not (
                constants.declare(r) or self._read_preamble() or type_declarations.declare(r)
            ):
                self._read_rare()
            at = r.at + r.count
        if not self._has_memory_model:
            r.fail("the module ends without an OpMemoryModel")
        if not self.entry_points and "Linkage" not in self._header.capabilities:
            r.fail("the module has neither an OpEntryPoint nor the Linkage capability")
        profile = self._profile
        if profile is not None and not profile.accepts_version(version):
            raise Unsupported(
                f"word 1: error: {profile.name} does not take SPIR-V {binary.version_text(version)}"
            )
        for word in self._deferred:
            r.seek(word)
            if r.opcode == spv.OpDecorateId:
                decorate.apply_by_id(r)
            elif r.opcode == spv.OpMemberDecorateIdEXT:
                decorate.apply_to_member_by_id(r)
            else:
                self._read_execution_mode()

    def _read_rare(self) -> None:
        r = self._r
        if r.opcode == spv.OpMemberDecorateIdEXT:
            self._deferred.append(r.at)
            return
        from spinir.frontend import rare

        variable = rare.declare(r)
        if variable is not None:
            self._variables[r.id(2)] = variable

    def _read_preamble(self) -> bool:
        r = self._r
        opcode = r.opcode
        if opcode == spv.OpMemberDecorate or opcode == spv.OpMemberDecorateString:
            decorate.apply_to_member(r)
        elif opcode == spv.OpName:
            r.names[r.id(1)] = r.string(2)[0]
        elif opcode == spv.OpMemberName:
            r.member_names[member_key(r.id(1), r.word(2))] = r.string(3)[0]
        elif opcode == spv.OpCapability:
            self._read_capability()
        elif opcode == spv.OpExtension:
            self._require_extension(r.string(1)[0])
        elif opcode == spv.OpExtInstImport:
            imported = extended.import_set(r)
            if imported.prefix == "AMD":
                self._require_extension(imported.name)
        elif opcode == spv.OpMemoryModel:
            self._header.addressing_model = r.enumerant("AddressingModel", 1).name
            self._header.memory_model = r.enumerant("MemoryModel", 2).name
            self._has_memory_model = True
            r.is_kernel = self._header.memory_model == "OpenCL"
            declared = self._header.capabilities
            r.is_structured = "Shader" in declared or "Shader" in implied_capabilities(declared)
            r.address_bits = _ADDRESS_BITS.get(self._header.addressing_model, 0)
        elif opcode == spv.OpEntryPoint:
            self._read_entry_point()
        elif opcode in (spv.OpExecutionMode, spv.OpExecutionModeId, spv.OpDecorateId):
            self._deferred.append(r.at)
        elif opcode == spv.OpDecorationGroup:
            r.entities[r.new_id(1)] = decorate.GROUP
        elif opcode == spv.OpGroupDecorate or opcode == spv.OpGroupMemberDecorate:
            decorate.apply_group(r)
        elif opcode == spv.OpString:
            r.entities[r.new_id(1)] = r.string(2)[0]
        elif opcode == spv.OpSource or opcode == spv.OpSourceContinued:
            debug.source(r)
        elif opcode == spv.OpExtInst or opcode == spv.OpExtInstWithForwardRefsKHR:
            extended.declare(r)
        else:
            return opcode in (
                spv.OpSourceExtension,
                spv.OpModuleProcessed,
                spv.OpLine,
                spv.OpNoLine,
                spv.OpNop,
            )
        return True

    def _read_capability(self) -> None:
        r, profile = self._r, self._profile
        name = r.enumerant("Capability", 1).name
        if name not in CAPABILITIES:
            r.refuse(f"the capability {name}")
        if profile is not None and name not in profile.capabilities:
            r.lack(f"{profile.name} lacks the capability {name}")
        if name not in self._header.capabilities:
            self._header.capabilities.append(name)

    def _require_extension(self, name: str) -> None:
        profile = self._profile
        if profile is not None and name not in profile.extensions:
            self._r.lack(f"{profile.name} lacks the extension {printable(name)}")
        if name not in self._header.extensions:
            self._header.extensions.append(name)

    def _read_entry_point(self) -> None:
        r = self._r
        model = r.enumerant("ExecutionModel", 1).name
        stage = modes.stage_of_model(model)
        if stage is None:
            r.refuse(f"the execution model {model}")
        name, after = r.string(3)
        interface = [r.id(position) for position in range(after, r.count)]
        self.entry_points.append(EntryPoint(r.at, stage, r.id(2), name, interface))
        self._modes[r.id(2)] = []

    def _read_execution_mode(self) -> None:
        r = self._r
        mode, after = decorate.read_enumerant(r, r.enumerant("ExecutionMode", 2), 3)
        r.end_at(after)
        if r.id(1) not in self._modes:
            r.wrong_kind(1, "an entry point")
        self._modes[r.id(1)].append(mode)

    def translate(self, entries: list[EntryPoint]) -> list[Shader]:
        """A shader for each entry point, or one library for none. Call it once."""
        ids = list(self._variables)
        for rank, variable in enumerate(self._variables.values()):
            variable.index = rank
        if not entries:
            return [self._translate(None)]
        shaders: list[Shader] = []
        for entry in entries:
            if shaders:
                self._forget(ids)
            shaders.append(self._translate(entry))
        return shaders

    def _forget(self, ids: list[int]) -> None:
        """Undo a translation, in time that goes with its size and not with the module's."""
        r = self._r
        for variable in r.used_variables:
            twin = variable.copy()
            twin.index = variable.index
            self._variables[ids[twin.index]] = r.entities[ids[twin.index]] = twin
        for routine in r.pending:
            scan.forget_values(r, routine)

    def _translate(self, entry: EntryPoint | None) -> Shader:
        r = self._r
        shader = self._new_shader(entry)
        r.start(shader)
        for variable in self._kept(entry):
            r.use(variable)
        if entry is None:
            for routine in self._routines:
                calls.function_of(r, routine)
        else:
            self._begin_entry(entry, shader)
        for routine in r.pending:  # which grows as calls are met
            cfg.translate_function(r, routine)
            shader.functions.append(calls.function_of(r, routine))
        r.routine = r.b.location = None
        calls.reject_recursion(r)
        if r.pointer_initializers:
            self._store_addresses(shader)
        shader.variables = sorted(r.used_variables, key=lambda variable: variable.index)
        shader.variables += r.constant_variables.values()
        return shader

    def _store_addresses(self, shader: Shader) -> None:
        """A variable that starts as the address of another gets it at the top of the shader."""
        r = self._r
        if shader.entrypoint is None:
            raise Unsupported("error: a library's variable cannot start as the address of another")
        b = Builder(shader, shader.entrypoint)
        for id in reversed(r.pointer_initializers):  # so that one in use brings in what it names
            variable, other = self._variables[id], self._variables[r.pointer_initializers[id]]
            if variable in r.used_variables:
                r.use(other)
                b.store_var(variable, b.deref_var(other))
        first = block_at(shader.entrypoint.body, 0)
        first.instrs = b.instrs + first.instrs

    def _new_shader(self, entry: EntryPoint | None) -> Shader:
        header = self._header
        shader = Shader(modes.LIBRARY, "") if entry is None else Shader(entry.stage, entry.name)
        shader.spirv_version = header.spirv_version
        shader.capabilities = header.capabilities.copy()
        shader.extensions = header.extensions.copy()
        shader.addressing_model = header.addressing_model
        shader.memory_model = header.memory_model
        shader.spec_constants = header.spec_constants.copy()
        shader.dropped_debug_info = header.dropped_debug_info.copy()
        if self._profile is not None:
            shader.options = dict(self._profile.options)
        return shader

    def _begin_entry(self, entry: EntryPoint, shader: Shader) -> None:
        r = self._r
        r.seek(entry.at)
        routine = r.entity(2)
        if not isinstance(routine, Routine) or not routine.labels:
            r.wrong_kind(2, "a function with a body")
        if routine.type.result.kind != types.VOID or (
            routine.type.parameters and entry.stage is not modes.KERNEL
        ):
            r.fail("an entry point cannot have parameters or a result")
        for id in entry.interface:
            if id not in self._variables:
                r.fail(f"id {id} is in the entry point's interface, but is no global variable")
            r.use(self._variables[id])
        if "MeshShadingNV" in shader.capabilities and "MeshShadingEXT" in shader.capabilities:
            # The stages do not say whose they are, so the capability must.
            is_nv = r.enumerant("ExecutionModel", 1).name.endswith("NV")
            shader.capabilities.remove("MeshShadingEXT" if is_nv else "MeshShadingNV")
        shader.entrypoint = calls.function_of(r, routine)
        shader.entrypoint.name = shader.entrypoint.name or entry.name
        for mode in self._modes[entry.function]:
            if mode.name == "LocalSize" or mode.name == "LocalSizeId":
                shader.workgroup_size = [self._extent(operand) for operand in mode.operands]
            else:
                shader.execution_modes.append(mode)
        if entry.stage in (modes.COMPUTE, modes.TASK, modes.MESH):
            shader.workgroup_size = self._builtin_workgroup_size() or shader.workgroup_size
            if not shader.workgroup_size:
                r.fail(f"a {entry.stage.name} shader needs a workgroup size")

    def _extent(self, operand: decorations.Operand) -> Constant:
        extent = nir_constants.uint(operand) if isinstance(operand, int) else operand
        if not isinstance(extent, Constant) or extent.type.shape is not types.SHAPE_32:
            self._r.fail("a workgroup size is three 32-bit integers")
        return extent

    def _builtin_workgroup_size(self) -> list[Constant]:
        """A constant that is decorated WorkgroupSize overrides the execution mode."""
        r = self._r
        for id in r.workgroup_sizes:
            size = r.entities[id]
            if isinstance(size, Constant):
                if size.type.kind != types.VECTOR or size.type.length != 3:
                    r.fail("a workgroup size is three 32-bit integers")
                return [self._extent(size.part(axis)) for axis in range(3)]
        return []

    def _kept(self, entry: EntryPoint | None) -> list[Variable]:
        """Besides the variables that it uses and lists, a sole entry point gets the resources."""
        if entry is None:
            return list(self._variables.values())
        is_sole = len(self.entry_points) == 1
        if not is_sole and not self._r.address_bits:
            return []
        return [
            variable
            for variable in self._variables.values()
            if (is_sole and variable.mode.storage_class not in ("Input", "Output"))
            or decorations.has(variable.decorations, nir_constants.SYMBOL)
        ]
