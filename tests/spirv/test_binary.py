import struct

import pytest

from spinir.errors import InvalidShader, Unsupported
from spinir.spirv.binary import MAGIC, is_spirv, normalized, read_string, string_words


def module(magic=MAGIC, version=0x10300, bound=9, order="<"):
    return struct.pack(order + "7I", magic, version, 0, bound, 0, 0x20011, 1)


@pytest.mark.parametrize("order", "<>")
def test_either_byte_order(order):
    assert is_spirv(module(order=order))
    assert normalized(module(order=order)) == module()


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (b"", InvalidShader, "word 0: .* ends after 0 bytes"),
        (module()[:12], InvalidShader, "word 3: .* inside its header"),
        (module()[:-1], InvalidShader, "word 6: .* not a multiple of 4"),
        (module(magic=0xDEADBEEF), InvalidShader, "word 0: .* magic number is 0xdeadbeef"),
        (module(bound=0), InvalidShader, "word 3: .* id bound is 0"),
        (module(bound=0xFFFFFFFF), InvalidShader, "word 3: .* id bound is 4294967295"),
        (module(version=0x10700), Unsupported, "word 1: .* SPIR-V 1.7 is not supported"),
        (module(version=99), Unsupported, "word 1: .* 0x00000063 is not a version"),
    ],
)
def test_bad_header(data, error, message):
    with pytest.raises(error, match=message):
        normalized(data)


@pytest.mark.parametrize(("text", "count"), [("", 1), ("abc", 1), ("abcd", 2), ("\u00e9\u00e9", 2)])
def test_strings(text, count):
    data = struct.pack(f"<{count + 2}I", 7, *string_words(text), 7)
    assert read_string(data, 1, count + 2) == (text, count + 1)


def test_bad_strings():
    assert read_string(b"a\xffb\0", 0, 1) == ("a\ufffdb", 1)
    with pytest.raises(InvalidShader, match="runs past the end"):
        read_string(b"abcd\0\0\0\0", 0, 1)
