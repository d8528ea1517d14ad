"""spinir run"""

import json
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from spinir.cli.main import main
from support.running import glsl

SCALE = """
layout(local_size_x = 16) in;
struct Entry { float value; int rank; };
layout(binding = 0) readonly buffer In { float x[]; };
layout(binding = 1) buffer Out { float y[]; };
layout(set = 1, binding = 0) buffer Log { uint count; Entry entries[]; } log;
layout(push_constant) uniform P { float a; ivec2 b; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    y[i] = a * x[i] + b.y;
    log.entries[i] = Entry(x[i], -int(i));
    atomicAdd(log.count, 1);
}
"""
PUSH = "--push a=0.5 --push b=0,10"
BOUND = "--bind 0=x.npy --bind Out=zeros:12 --bind 1.0=zeros:2"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", np.arange(12, dtype=np.float32))

    def run(arguments, shader=SCALE):
        (tmp_path / "a.spv").write_bytes(glsl(shader))
        status = main(["run", "a.spv", *arguments.split()])
        return status, "".join(capsys.readouterr())

    return run


def test_preview(run):
    assert run(f"{BOUND} {PUSH}") == (
        0,
        (
            "binding 1 (Out)\n"
            "  float[12] y = [10.0, 10.5, 11.0, 11.5, ..., 14.0, 14.5, 15.0, 15.5]\n"
            "binding (1, 0) (log)\n"
            "  uint count = 16\n"
            "  Entry[2] entries = [{value: 0.0, rank: 0}, {value: 1.0, rank: -1}]\n"
        ),
    )


def test_json(run):
    _, text = run(f"{BOUND} --push 2 --push 0,1 --json")
    out, log = json.loads(text)
    assert out == {"set": 0, "binding": 1, "index": 0, "values": {"y": list(range(1, 24, 2))}}
    assert log["values"]["entries"][1] == {"value": 1, "rank": -1}


def test_saving(run, tmp_path):
    np.save("x.npy", np.arange(12, dtype=">f4").reshape(3, 4).copy("F"))
    assert run(f"{BOUND} {PUSH} --save 1=y.npy --save log=log.npy --save 0=x.bin")[0] == 0
    y = np.load("y.npy")
    assert (y.dtype, list(y)) == (np.float32, [10 + i / 2 for i in range(12)])
    assert np.load("log.npy")["count"] == 16
    assert (tmp_path / "x.bin").read_bytes() == np.arange(12, dtype=np.float32).tobytes()
    assert run(f"{BOUND.replace('x.npy', 'x.bin')} {PUSH} --save 1=again.npy")[0] == 0
    assert_array_equal(np.load("again.npy"), y)


def test_pictures_in_buffers(run):
    shader = """
    layout(binding = 0) buffer In { uint pixels[]; };
    layout(binding = 1) buffer Out { vec4 colours[]; };
    void main() { colours[gl_WorkGroupID.x] = unpackUnorm4x8(pixels[gl_WorkGroupID.x]).bgra; }
    """
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 3), np.uint8)
    Image.fromarray(pixels).save("in.png")
    assert run("--groups 6 --bind 0=in.png --bind 1=zeros:3x2 --save 1=out.png", shader)[0] == 0
    assert_array_equal(np.array(Image.open("out.png"))[..., :3], pixels[..., ::-1])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (f"--bind 0=x.npy {PUSH}", "nothing is bound to binding 1 (Out), binding (1, 0) (log)"),
        (BOUND, "needs push constants: a, b"),
        (f"{BOUND} {PUSH} --bind z=x.npy", "no binding named 'z'"),
        (f"{BOUND} {PUSH} --bind 0=absent.npy", "absent.npy: cannot be read: No such file"),
        (f"{BOUND} {PUSH} --bind 0=zeros:many", "is not zeros:N"),
        (f"{BOUND} {PUSH} --bind 0=zeros:{1 << 70}", "not enough memory"),
        (f"{BOUND} {PUSH} --save 7=y.npy", "nothing to save as y.npy"),
        (f"{BOUND} {PUSH} --save 1=y.png", "a PNG needs height x width"),
        (f"{BOUND} {PUSH} --push 3", "either every --push has a name"),
        (f"{BOUND} {PUSH} --subgroup-size 5", "power of two"),
    ],
)
def test_bad_input(run, arguments, message):
    status, text = run(arguments)
    assert status == 2
    assert message in text


@pytest.mark.parametrize("name", ["bad.npy", "bad.png"])
def test_damaged_files(run, tmp_path, name):
    (tmp_path / name).write_text("nothing of the kind")
    status, text = run(f"--bind 0={name}")
    assert status == 2
    assert text.startswith(f"{name}: cannot be read")


def test_a_png_with_a_broken_chunk(run, tmp_path):
    Image.fromarray(np.arange(16, dtype=np.uint8).reshape(2, 2, 4)).save("bad.png")
    data = bytearray((tmp_path / "bad.png").read_bytes())
    data[36] ^= 8  # the length of the pixels
    (tmp_path / "bad.png").write_bytes(data)
    status, text = run("--bind 0=bad.png")
    assert (status, text[:23]) == (2, "bad.png: cannot be read")


def test_a_written_image_is_shown(run):
    shader = """layout(binding = 0, r32ui) uniform uimage2D picture;
        layout(push_constant) uniform P { uint shades[1]; };
        void main() { imageStore(picture, ivec2(1, 0), uvec4(shades[0])); }"""
    status, text = run("--bind 0=zeros:2x1 --push shades=7", shader)
    assert (status, text.partition(" = ")[2]) == (0, "[[[0], [7]]]\n")


@pytest.mark.parametrize("format", ["rgba8", "rgba32f", "rgba16"])
def test_images(run, format):
    shader = f"""
    layout(binding = 0) uniform texture2D source;
    layout(binding = 1) uniform sampler how;
    layout(binding = 2, {format}) uniform image2D target;
    void main() {{
        ivec2 at = ivec2(gl_WorkGroupID.xy);
        vec4 left = textureLod(sampler2D(source, how), (at + vec2(-0.5, 0.5)) / vec2(3, 2), 0);
        imageStore(target, at, max(left, imageLoad(target, at)));
    }}
    """
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 4), np.uint8)
    Image.fromarray(pixels).save("in.png")
    moved = np.roll(pixels, 1, axis=1)
    for start, expected in [("zeros:3x2", moved), ("in.png", np.maximum(moved, pixels))]:
        arguments = f"--groups 3,2 --bind source=in.png --bind target={start} --save 2=out.png"
        assert run(arguments, shader)[0] == 0
        assert_array_equal(np.array(Image.open("out.png")), expected)


@pytest.mark.parametrize(
    ("color", "channels", "format", "expected"),
    [
        (0, 1, "r16ui", "[4660]"),
        (0, 1, "r8ui", "values up to 4660, which R8_UINT cannot hold"),
        *[(color, n, "r16ui", "must be plain grey") for color, n in [(2, 3), (4, 2), (6, 4)]],
    ],
)
def test_no_bits_of_a_deep_png_are_lost(run, tmp_path, color, channels, format, expected):
    header = b"IHDR" + struct.pack(">IIBBxxx", 1, 1, 16, color)
    png = b"\x89PNG\r\n\x1a\n"
    for chunk in (header, b"IDAT" + zlib.compress(b"\0" + b"\x12\x34" * channels), b"IEND"):
        png += struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    (tmp_path / "deep.png").write_bytes(png)
    shader = """layout(binding = 0) uniform usampler2D picture;
        layout(binding = 1) buffer Out { uint red[]; };
        void main() { red[0] = texelFetch(picture, ivec2(0), 0).r; }"""
    assert expected in run(f"--bind 0=deep.png --format 0={format} --bind 1=zeros:1", shader)[1]
