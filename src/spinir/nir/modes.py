"""Variable modes, which say where memory lives, and shader stages."""

from typing import Final, final


@final
class Mode:
    """A kind of memory, under the name that NIR prints and the SPIR-V storage class behind it."""

    def __init__(self, name: str, storage_class: str, read_only: bool, pointer_bits: int) -> None:
        self.name = name
        self.storage_class = storage_class
        self.read_only = read_only
        self.pointer_bits = pointer_bits

    def __repr__(self) -> str:
        return self.name


MODES: Final[dict[str, Mode]] = {}


def _mode(name: str, storage_class: str, read_only: bool = False, pointer_bits: int = 32) -> Mode:
    MODES[name] = Mode(name, storage_class, read_only, pointer_bits)
    return MODES[name]


# Where modes share a storage class, the plain one comes first.
SHADER_IN: Final = _mode("shader_in", "Input", read_only=True)
SYSTEM_VALUE: Final = _mode("system", "Input", read_only=True)
SHADER_OUT: Final = _mode("shader_out", "Output")
UNIFORM: Final = _mode("uniform", "UniformConstant", read_only=True)
IMAGE: Final = _mode("image", "UniformConstant", read_only=True)
UBO: Final = _mode("ubo", "Uniform", read_only=True)
SSBO: Final = _mode("ssbo", "StorageBuffer")
PUSH_CONST: Final = _mode("push_const", "PushConstant", read_only=True)
SHARED: Final = _mode("shared", "Workgroup")
GLOBAL: Final = _mode("global", "PhysicalStorageBuffer", pointer_bits=64)
SHADER_TEMP: Final = _mode("shader_temp", "Private")
CONSTANT: Final = _mode("constant", "Private", read_only=True)  # holds a constant struct or array
FUNCTION_TEMP: Final = _mode("function_temp", "Function")
TASK_PAYLOAD: Final = _mode("task_payload", "TaskPayloadWorkgroupEXT")
RAY_PAYLOAD: Final = _mode("ray_payload", "RayPayloadKHR")
RAY_PAYLOAD_IN: Final = _mode("ray_payload_in", "IncomingRayPayloadKHR")
CALL_DATA: Final = _mode("shader_call_data", "CallableDataKHR")
CALL_DATA_IN: Final = _mode("shader_call_data_in", "IncomingCallableDataKHR")
RAY_HIT_ATTRIB: Final = _mode("ray_hit_attrib", "HitAttributeKHR")
SHADER_RECORD: Final = _mode("shader_record", "ShaderRecordBufferKHR", read_only=True)
TEXEL: Final = _mode("texel", "Image")
HEAP: Final = _mode("heap", "UniformConstant", read_only=True)
TILE_IMAGE: Final = _mode("tile_image", "TileImageEXT", read_only=True)
NODE_PAYLOAD: Final = _mode("node_payload", "NodePayloadAMDX")
ATOMIC_COUNTER: Final = _mode("atomic_counter", "AtomicCounter")
# In a kernel, CrossWorkgroup is `global`, and the data of UniformConstant is `constant`.
GENERIC: Final = _mode("generic", "Generic", pointer_bits=64)  # global, shared or function_temp

# Where types that are alike but for their layout name different bytes.
LAID_OUT: Final = (GLOBAL, SSBO, UBO, PUSH_CONST, SHARED, HEAP, GENERIC)


@final
class Stage:
    """A pipeline stage: Mesa's name, its SPIR-V execution models, and its short spellings."""

    def __init__(self, name: str, models: list[str], spellings: list[str]) -> None:
        self.name = name
        self.models = models
        self.spellings = spellings

    def __repr__(self) -> str:
        return self.name


STAGES: Final[dict[str, Stage]] = {}


def _stage(name: str, models: str, spellings: str) -> Stage:
    STAGES[name] = Stage(name, models.split(), [name, *spellings.split()])
    return STAGES[name]


VERTEX: Final = _stage("vertex", "Vertex", "vs vert")
TESS_CTRL: Final = _stage("tess_ctrl", "TessellationControl", "tcs tess-ctrl tesc")
TESS_EVAL: Final = _stage("tess_eval", "TessellationEvaluation", "tes tess-eval tese")
GEOMETRY: Final = _stage("geometry", "Geometry", "gs geom")
FRAGMENT: Final = _stage("fragment", "Fragment", "fs frag")
COMPUTE: Final = _stage("compute", "GLCompute", "cs comp")
TASK: Final = _stage("task", "TaskEXT TaskNV", "")
MESH: Final = _stage("mesh", "MeshEXT MeshNV", "")
RAYGEN: Final = _stage("raygen", "RayGenerationKHR", "rgen")
ANY_HIT: Final = _stage("any_hit", "AnyHitKHR", "rahit any-hit")
CLOSEST_HIT: Final = _stage("closest_hit", "ClosestHitKHR", "rchit closest-hit")
MISS: Final = _stage("miss", "MissKHR", "rmiss")
INTERSECTION: Final = _stage("intersection", "IntersectionKHR", "rint")
CALLABLE: Final = _stage("callable", "CallableKHR", "rcall")
KERNEL: Final = _stage("kernel", "Kernel", "cl")
LIBRARY: Final = _stage("none", "", "library")  # a module without an entry point


def stage_of_model(model: str) -> Stage | None:
    for stage in STAGES.values():
        if model in stage.models:
            return stage
    return None


def stage_named(spelling: str) -> Stage | None:
    """Find a stage by any of its spellings or execution models, in any case."""
    wanted = spelling.lower()
    for stage in STAGES.values():
        if wanted in stage.spellings or wanted in [model.lower() for model in stage.models]:
            return stage
    return None
