"""`spinir check`, `info` and `profiles`, and `nir --profile`."""

import json

import pytest

from spinir.cli.main import main
from support import corpus_modules, shared
from support.running import glsl


@pytest.fixture
def spinir(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    buffer = "layout(binding=0) buffer B { float x[]; };"
    (tmp_path / "plain.spv").write_bytes(glsl(buffer + "void main() { x[0] = 1; }"))
    wide = "layout(local_size_x = 256) in; void main() { x[0] = float(int8_t(x[1])); }"
    (tmp_path / "wide.spv").write_bytes(glsl(buffer + wide))

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


def test_one_file(spinir):
    assert spinir("check", "plain.spv", "--profile", "vulkan1.3") == (
        0,
        "plain.spv: vulkan1.3 can run it\n",
        "",
    )
    status, out, _ = spinir("check", "wide.spv", "--profile", "vulkan1.3")
    assert status == 1
    assert "needs shaderInt8" in out
    assert out.endswith("wide.spv: vulkan1.3 cannot run it (3 findings)\n")


@pytest.mark.parametrize("jobs", [1, 2])
def test_table(spinir, jobs):
    status, out, _ = spinir("check", ".", "-p", "roadmap2022", "-p", "vulkan1.4", "-j", jobs)
    assert status == 1
    assert out.splitlines() == [
        "               roadmap2022  vulkan1.4  lacking",
        "./plain.spv    ok           ok",
        "./wide.spv     no           ok         Int8",
        "can run, of 2  1            2",
    ]


def test_many_profiles_are_numbered(spinir):
    devices = sorted(shared("corpus/profiles").glob("v*.json"))
    _, out, _ = spinir("check", ".", *[f"--profile={path}" for path in devices])
    assert " 3  Apple M1\n" in out
    assert out.splitlines()[-3].endswith("ok  ok  ok  ok  no  ok  ok  no  ok  ok  SPIR-V 1.6")


def test_json_goes_on_after_a_bad_file(spinir, tmp_path):
    (tmp_path / "cut.spv").write_bytes((tmp_path / "plain.spv").read_bytes()[:90])
    status, out, err = spinir("check", ".", "-p", "roadmap2022", "--json")
    cut, plain, wide = json.loads(out)
    assert (status, cut["ok"], plain["ok"], wide["ok"]) == (2, False, True, False)
    assert cut["error"] in err
    assert wide["findings"][0]["kind"] == "missing-capability"


def test_a_bad_profile(spinir):
    status, _, err = spinir("check", "plain.spv", "-p", "andriod2022")
    assert status == 2
    assert "did you mean android2022" in err


def test_info(spinir):
    assert spinir("info", "wide.spv")[1].splitlines() == [
        "entry point main (compute)",
        "  workgroup size: 256 x 1 x 1",
        "  shared memory: 0 bytes",
        "  set 0 binding 0: storage buffer B, read and written",
        "        0  float[] x, stride 4",
        "SPIR-V 1.6",
        "  capabilities: Shader, Int8",
        "needs Vulkan 1.3",
        "  shaderInt8 (Vulkan 1.2 or VK_KHR_shader_float16_int8)",
        "  maxComputeWorkGroupSize[0] of at least 256",
        "  maxComputeWorkGroupInvocations of at least 256",
    ]
    (report,) = json.loads(spinir("info", "wide.spv", "--json")[1])
    assert report["entry_points"][0]["workgroup_size"] == [256, 1, 1]


def test_info_on_a_module_that_does_not_translate(spinir, tmp_path):
    module = next(m for m in corpus_modules() if "coopvec" in m.name)
    (tmp_path / "exotic.spv").write_bytes(module.binary())
    status, out, err = spinir("info", "exotic.spv")
    assert status == 2
    assert "cooperativeVector" in out
    assert "exotic.spv" in err


def test_profiles(spinir):
    assert "roadmap2024  Vulkan 1.3, SPIR-V 1.6" in spinir("profiles")[1]
    assert "maxPushConstantsSize=256" in spinir("profiles", "vulkan1.4")[1]
    assert json.loads(spinir("profiles", "--json")[1])[-1]["name"] == "all"


def test_nir_warns_and_goes_on(spinir):
    status, out, err = spinir("nir", "wide.spv", "--profile", "roadmap2022")
    assert status == 0
    assert "MESA_SHADER_COMPUTE" in out
    assert "warning: capability Int8 needs shaderInt8" in err
