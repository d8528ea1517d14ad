import pytest

from spinir.runtime import printf
from support.running import kernel_for


def printed(capsys, device, body, groups=1, size=1):
    source = f"""#extension GL_EXT_debug_printf : require
        layout(local_size_x = {size}) in;
        void main() {{ uint i = gl_LocalInvocationIndex; {body} }}"""
    kernel_for(source, device).dispatch(groups, {})
    return capsys.readouterr()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ('"plain 100%%"', "plain 100%"),
        ('"%d %i %u %04x %X %o", -1, 2, 3u, 255, -1, 8', "-1 2 3 00ff FFFFFFFF 10"),
        ('"%f %.1e %g %+6.2f|", 1.5, 1500.0, 0.25, 1.0', "1.500000 1.5e+03 0.25  +1.00|"),
        ('"%a", 3.0', "0x1.8p+1"),
        ('"%1.1v3f; %v2u", vec3(1, 2, 3), uvec2(4, 5)', "1.0, 2.0, 3.0; 4, 5"),
        (
            '"%lu %lx %ul %f", 1ul << 40, 1ul << 40, 7ul, 0.1lf',
            "1099511627776 10000000000 7 0.100000",
        ),
        ('"%d %d", i == 0, int16_t(-2)', "1 -2"),
        ('"%d and %d %s\\n", 1', "1 and %d %s"),
        ('"\\x1b[2J"', "\\x1b[2J"),
    ],
)
def test_formats(capsys, own_device, arguments, expected):
    assert printed(capsys, own_device, f"debugPrintfEXT({arguments});").out == expected + "\n"


def test_messages_come_in_the_order_of_invocations(capsys, own_device):
    body = """debugPrintfEXT("%v2u %u", gl_WorkGroupID.xy, i); barrier();
        if (i == 0) debugPrintfEXT("again");"""
    expected = [
        line for y in range(2) for x in range(2) for line in (f"{x}, {y} 0", "again", f"{x}, {y} 1")
    ]
    assert printed(capsys, own_device, body, (2, 2), 2).out.splitlines() == expected


def test_a_full_log_says_so(capsys, own_device, monkeypatch):
    monkeypatch.setattr(printf, "LOG_WORDS", 20)
    output = printed(capsys, own_device, 'for (int n = 0; n < 9; n++) debugPrintfEXT("%d", n);')
    assert output.out.split() == ["0", "1", "2"]
    assert "holds 3 of these messages" in output.err
