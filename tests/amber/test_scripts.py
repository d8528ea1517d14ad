"""The forms of commands that the corpus lacks, and what is said about scripts that fail."""

import json
import struct

import numpy as np
import pytest
from PIL import Image

from spinir.amber import Outcome, run_script
from spinir.amber.runner import parse_script
from spinir.cli.main import main
from support.running import glsl

pytestmark = pytest.mark.usefixtures("tools_on_path")

DOUBLE = """\
#version 450
layout(constant_id = 1) const int ADDED = 0;
layout(binding = 0) buffer B { int b[]; };
void main() { b[gl_WorkGroupID.x] = b[gl_WorkGroupID.x] * 2 + ADDED; }
"""
PIPELINE = """
BUFFER b DATA_TYPE int32 SIZE 4 SERIES_FROM 1 INC_BY 1
PIPELINE compute p
  ATTACH s
  BIND BUFFER b AS storage DESCRIPTOR_SET 0 BINDING 0
END
"""
DOUBLED = PIPELINE + "RUN p 4 1 1\nEXPECT b IDX 0 EQ 2 4 6 8\n"
SHADER = f"SHADER compute s GLSL\n{DOUBLE}END\n"


def amber(text, **options):
    return run_script(f"#!amber\n{text}".encode(), **options)


def passes(result):
    assert (result.outcome, result.message) == (Outcome.PASSED, "")


@pytest.mark.parametrize(
    ("declaration", "layout"),
    [
        ("float[] STD140", "f12xf12x"),
        ("vec3<int8>", "3bx"),
        ("vec2<float16>[] STD140", "2e12x"),
        ("mat2x3<double>", "3d8x3d8x"),
        ("mat2x2<float> STD140", "2f8x2f8x"),
        ("R16G16B16_UINT", "3H2x"),
        ("A2B10G10R10_UNORM_PACK32", "2I"),
        ("packs", "i12x3ff"),
        ("nests STD140", "i12xi12x3fff12xf12x"),
        ("nests STD430", "i12xi12x3ff2f8x"),
        ("spaced", "8xf4xi4xi4x2f8x2f8x16x"),
    ],
)
def test_layouts(declaration, layout):
    values = range(1, len(struct.unpack(f"<{layout}", bytes(struct.calcsize(f"<{layout}")))) + 1)
    script = f"""#!amber
        STRUCT packs\n int32 w\n vec3<float> x\n float y\n END
        STRUCT nests\n int32 a\n packs b\n float[2] c\n END
        STRUCT spaced STRIDE 80
          float a OFFSET 8
          int32 b[2] OFFSET 16 ARRAY_STRIDE 8
          mat2x2<float> c MATRIX_STRIDE 16
        END
        BUFFER b DATA_TYPE {declaration} DATA {" ".join(map(str, values))} END
        EXPECT b EQ_BUFFER b"""
    buffer = parse_script(script.encode()).commands[0].buffer
    assert buffer.data.tobytes() == struct.pack(f"<{layout}", *values)


@pytest.mark.parametrize(
    ("expectation", "failure"),
    [
        ("i IDX 4 EQ -1 0x10", ""),
        ("i IDX 0 NE 0", ""),
        ("i IDX 0 LT 4 0", ""),
        ("i IDX 0 GE 3 0", "byte 4: expected >= 0, actual -1"),
        ("i IDX 8 EQ 16 0", "i has 12 bytes, so there is no value at 12"),
        ("big IDX 0 EQ 18446744073709551614", "actual 18446744073709551615"),
        ("f IDX 0 EQ 0.1 10 nan inf", ""),
        ("f IDX 0 EQ 0.10000001", "expected 0.10000001, actual 0.1"),
        ("f IDX 8 TOLERANCE 1e9 EQ 0", "expected 0.0 within 1000000000.0, actual nan"),
        ("f IDX 12 TOLERANCE 1% EQ -inf", "actual inf"),
        ("f IDX 0 TOLERANCE 0.2 10% EQ 0 11", ""),
        ("f IDX 0 TOLERANCE 10% 0.2 EQ 0.1 11", "byte 4: expected 11.0 within 0.2, actual 10.0"),
        ("dark EQ_BUFFER light", "byte 0: expected 12, actual 10"),
        ("dark EQ_BUFFER i", "dark and i differ in size: 16 and 12 bytes"),
        ("dark RMSE_BUFFER light TOLERANCE 2", ""),
        ("dark RMSE_BUFFER light TOLERANCE 1.9", "at most 1.9, actual 2"),
        ("dark EQ_HISTOGRAM_EMD_BUFFER light TOLERANCE 0.008", ""),
        ("dark EQ_HISTOGRAM_EMD_BUFFER light TOLERANCE 0.007", "actual 0.0078125"),
        ("bgra IDX 1 0 SIZE 1 1 EQ_RGBA 7 6 5 8", ""),
        ("bgra IDX 0 0 SIZE 2 1 EQ_RGB 3 2 1", "texel 1, 0: expected 3 2 1, actual 7 6 5"),
        ("bgra IDX 0 0 SIZE 2 1 EQ_RGB 3 2 1 TOLERANCE 0.02", ""),
        ("bgra IDX 0 0 SIZE 2 2 EQ_RGB 3 2 1", "no image that has all of this rectangle"),
    ],
)
def test_expectations(expectation, failure):
    result = amber(f"""
        BUFFER i DATA_TYPE int32 DATA 3 -1 16 END
        BUFFER big DATA_TYPE uint64 SIZE 1 FILL -1
        BUFFER f DATA_TYPE vec2<float> DATA .1 10 nan inf END
        IMAGE dark FORMAT R8G8B8A8_UNORM DIM_2D WIDTH 2 HEIGHT 2 FILL 10
        BUFFER light DATA_TYPE R8G8B8A8_UNORM WIDTH 2 HEIGHT 2 FILL 12
        IMAGE bgra FORMAT B8G8R8A8_UNORM DIM_1D WIDTH 2 DATA 1 2 3 4 5 6 7 8 END
        EXPECT {expectation}""")
    assert result.outcome is (Outcome.FAILED if failure else Outcome.PASSED)
    assert failure in result.message


def test_derived_pipelines_repeats_copies_and_ranges():
    passes(amber(SHADER + PIPELINE + """
        SET ENGINE_DATA fence_timeout_ms 1
        BUFFER saved DATA_TYPE int32 SIZE 4 FILL 0
        DERIVE_PIPELINE q FROM p
          ATTACH s SPECIALIZE 1 AS uint32 0xffffffff SPECIALIZE 9 AS float 1.5
          BIND BUFFER b AS storage_dynamic DESCRIPTOR_SET 0 BINDING 0 \\
            OFFSET 4 DESCRIPTOR_OFFSET 4 DESCRIPTOR_RANGE 4
        END
        REPEAT 2
          COPY b TO saved
          RUN p 1 1 1
          RUN TIMED_EXECUTION q 2 1 1
        END
        EXPECT saved IDX 0 EQ 2 2 5 4
        EXPECT b IDX 0 EQ 4 2 9 4"""))  # fmt: skip


def test_shader_languages():
    module = glsl(DOUBLE)
    in_bytes = " ".join(f"0x{byte:02x}" for byte in module)
    passes(amber(f"SHADER compute s SPIRV-HEX\n{in_bytes}\nEND" + DOUBLED))
    passes(amber("""
        VIRTUAL_FILE "lib/twice.hlsl"
        int twice(int x) { return 2 * x; }
        END
        VIRTUAL_FILE "lib/main.hlsl"
        #include "twice.hlsl"
        [[vk::binding(0)]] RWStructuredBuffer<int> b;
        [numthreads(1, 1, 1)] void main(uint3 i : SV_GroupID) { b[i.x] = twice(b[i.x]); }
        END
        SHADER compute s HLSL VIRTUAL_FILE "lib/main.hlsl"
        """ + DOUBLED))  # fmt: skip
    multi = f"SHADER multi s SPIRV-HEX\n{in_bytes}\nEND"
    passes(amber(multi + DOUBLED.replace("ATTACH s", "ATTACH s TYPE compute ENTRY_POINT main")))


@pytest.mark.parametrize(("required", "size"), [("16", 16), ("MIN", 8), ("MAX", 8)])
def test_required_subgroup_size(required, size):
    shader = """SHADER compute s GLSL TARGET_ENV vulkan1.1
        #version 450
        #extension GL_KHR_shader_subgroup_basic : require
        layout(binding = 0) buffer B { uint b; };
        void main() { b = gl_SubgroupSize; }
        END"""
    settings = f"ATTACH s\nSUBGROUP s\nVARYING_SIZE on\nREQUIRED_SIZE {required}\nEND"
    rest = PIPELINE.replace("ATTACH s", settings) + f"RUN p 1 1 1\nEXPECT b IDX 0 EQ {size}"
    passes(amber(shader + rest, subgroup_size=8))


@pytest.mark.parametrize("device", ["reference", "vulkan"])
def test_images_and_samplers(tmp_path, lavapipe, device):
    pixels = np.array([[[0, 0, 0, 255], [200, 100, 50, 255]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "two.png")
    (tmp_path / "t.amber").write_text("""#!amber
        SHADER compute s GLSL
        #version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(binding = 1) uniform texture2D plain;
        layout(binding = 2) uniform sampler samplers[2];
        layout(binding = 3, rgba8) uniform writeonly image2D levels[1];
        void main() {
          imageStore(levels[0], ivec2(0, 0), textureLod(picture, vec2(0.5), 0));
          imageStore(levels[0], ivec2(1, 0), textureLod(sampler2D(plain, samplers[1]), vec2(2), 0));
        }
        END
        BUFFER png FORMAT R8G8B8A8_UNORM FILE PNG two.png
        IMAGE out FORMAT R8G8B8A8_UNORM MIP_LEVELS 2 DIM_2D WIDTH 2 HEIGHT 1 FILL 9
        SAMPLER smooth MAG_FILTER linear MIN_FILTER linear
        SAMPLER white ADDRESS_MODE_U clamp_to_border BORDER_COLOR float_opaque_white
        PIPELINE compute top
          ATTACH s
          BIND BUFFER png AS combined_image_sampler SAMPLER smooth DESCRIPTOR_SET 0 BINDING 0
          BIND BUFFER png AS sampled_image DESCRIPTOR_SET 0 BINDING 1
          BIND SAMPLER_ARRAY smooth white DESCRIPTOR_SET 0 BINDING 2
          BIND BUFFER_ARRAY out AS storage_image DESCRIPTOR_SET 0 BINDING 3
        END
        DERIVE_PIPELINE lower FROM top
          BIND BUFFER out AS storage_image DESCRIPTOR_SET 0 BINDING 3 BASE_MIP_LEVEL 1
        END
        RUN lower 1 1 1
        EXPECT out IDX 0 0 SIZE 2 1 EQ_RGBA 9 9 9 9
        RUN top 1 1 1
        EXPECT out IDX 0 EQ 100 50 25 255 255 255 255 255""")
    passes(run_script(tmp_path / "t.amber", device=device))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_vkscript_as_windows_saves_it(encoding):
    words = " ".join(f"{word:x}" for word in np.frombuffer(glsl(DOUBLE), np.uint32))
    text = f"""# a comment
[require]
fence_timeout 10
shaderInt16
[test]
ssbo 0 4
ssbo 0 subdata int 4 5 \\
    -6
depthTestEnable true
compute 4 1 1
probe ssbo ivec4 0 0 == 0 10 -12 0
probe ssbo int 0:0 4 > 9
tolerance 1 10% 1 1
probe ssbo ivec2 0 0 ~= 1 11
[compute shader spirv hex]
{words}
"""
    passes(run_script(text.replace("\n", "\r\n").encode(encoding)))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("#!amber\nPIPELINE graphics g\nEND", "line 2: a graphics pipeline needs a rasteriser"),
        ("[test]\ndraw rect 0 0 1 1", "line 2: 'draw' needs a rasteriser"),
        ("#!amber\nSHADER compute s OPENCL-C\nEND", "does not compile OpenCL C"),
        ("#!amber\nDEVICE_FEATURE sparseBinding", "lacks sparseBinding"),
        ("[require]\nVK_XYZ_unheard_of\n[test]", "lacks VK_XYZ_unheard_of"),
    ],
)
def test_skips(text, reason):
    result = run_script(text.encode())
    assert result.outcome is Outcome.SKIPPED
    assert reason in result.message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: there is no test in it"),
        ("RUN p 1 1 1", "line 1: expected a section such as [test], or #!amber on the first line"),
        ("[tests]", "line 1: [tests] is not a kind of section"),
        ("[test]\n\ncompute 1 1 1", "line 3: there is no [compute shader] to run"),
        ("[test]\nssbo 0 subdata vec2 0 1", "line 2: the number of values must be a multiple of 2"),
        ("[test]\nprobe ssbo int 0 0 == 1", "line 2: no earlier command makes a buffer"),
        ("#!amber\n\nRUN p 1 1 1", "line 3: no pipeline called 'p' has been declared"),
        ("#!amber\nSHADER compute s GLSL\nvoid main() {}", "line 2: SHADER has no END"),
        ("#!amber\nBUFFER b DATA_TYPE int32 DATA\n1\nx\nEND", "line 4: expected a number or END"),
        ("#!amber\nBUFFER b DATA_TYPE int32 DATA 1.5 END", "1.5 is not a value of type int32"),
        ("#!amber\nBUFFER b DATA_TYPE vec5<float> DATA END", "'vec5<float>' is not a data type"),
        ("#!amber\nBUFFER b DATA_TYPE double SIZE 4000000000 FILL 0", "and the limit is"),
        ("#!amber\nBUFFER b DATA_TYPE int8 SIZE 1 FILE TEXT absent", "there is no file absent"),
        ("#!amber\nSAMPLER s\nSAMPLER s", "line 3: 's' has been declared already"),
        ("#!amber\n" + SHADER.replace("* 2", "* two") + DOUBLED, ":6: 'two' : undeclared"),
        ("#!amber\nSHADER compute s SPIRV-ASM\n\nOpNope\nEND" + DOUBLED, "line 4, column 1"),
        (f"#!amber\nVIRTUAL_FILE ../x\nEND\n{SHADER}{DOUBLED}", "cannot be a virtual file's path"),
        (
            "#!amber\n" + SHADER + DOUBLED.replace("END", "SHADER_OPTIMIZATION s\n-o x\nEND\nEND"),
            "'-o' is not the name of an optimisation pass",
        ),
    ],
)
def test_malformed_scripts(text, message):
    result = run_script(text.encode())
    assert result.outcome is Outcome.INVALID
    assert message in result.message


def test_the_command(tmp_path, capsys):
    good = "#!amber\nBUFFER b DATA_TYPE uint8 DATA 1 2 END\nEXPECT b IDX 0 EQ 1 2\n"
    (tmp_path / "good.amber").write_text(good)
    (tmp_path / "skipped.vkscript").write_text("[test]\nclear\n")
    assert main(["amber", str(tmp_path)]) == 0
    capsys.readouterr()
    (tmp_path / "wrong.amber").write_text(good.replace("EQ 1 2", "EQ 1 3"))
    assert main(["amber", str(tmp_path), "-j", "2"]) == 1
    assert capsys.readouterr().out.replace(f"{tmp_path}/", "").splitlines() == [
        "skip skipped.vkscript",
        "  line 2: 'clear' needs a rasteriser, and only compute is run",
        "FAIL wrong.amber",
        "  line 3: b: 1 of 2 values are wrong",
        "    byte 1: expected 3, actual 2",
        "1 passed, 1 failed, 1 skipped",
    ]
    assert main(["amber", str(tmp_path / "absent.amber"), "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["failed"] == 1
