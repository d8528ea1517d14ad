"""Profiles: the built-in ones against the published files, and JSON as it really comes."""

import json
import subprocess
import sys

import pytest

from spinir.profiles import InvalidProfile, Profile, builtin, minimums, resolve, vulkan_tables
from support import ROOT, shared, tools_folder

FEATURES = "VkPhysicalDeviceFeatures"
SUBGROUP = "VkPhysicalDeviceSubgroupProperties"


def published():
    for path in sorted(shared("corpus/profiles").glob("*.json")):
        for name in json.loads(path.read_bytes())["profiles"]:
            yield name, resolve(f"{path}:{name}")


def device(fragment):
    (path,) = shared("corpus/profiles").glob(f"*{fragment}*.json")
    return resolve(path)


@pytest.fixture
def write(tmp_path):
    def write(blocks, profiles=None, version="1.1.0", file="device.json"):
        if profiles is None:
            blocks, profiles = {"block": blocks}, {"P": {"capabilities": ["block"]}}
        profiles = {name: {"api-version": version} | one for name, one in profiles.items()}
        path = tmp_path / file
        path.write_text(json.dumps({"capabilities": blocks, "profiles": profiles}))
        return path

    return write


def features(struct=FEATURES, **values):
    return {"features": {struct: values}}


def limits(**values):
    return {"properties": {"VkPhysicalDeviceProperties": {"limits": values}}}


def test_a_hand_built_profile_has_what_it_is_given_and_what_that_implies():
    profile = Profile({"Geometry", "StorageUniform16"}, {"SPV_KHR_multiview"}, {"lower_x": 1})
    assert profile.capabilities == {
        "Geometry",
        "Shader",
        "Matrix",
        "UniformAndStorageBuffer16BitAccess",
        "StorageBuffer16BitAccess",
    }
    assert (profile.extensions, profile.options) == ({"SPV_KHR_multiview"}, {"lower_x": 1})
    assert profile.device is None
    assert profile.accepts_version(0x10600)
    assert resolve(profile) is profile


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: Profile({"Float46"}),
            "Float46 is not a SPIR-V capability; did you mean .*Float64",
        ),
        (lambda: Profile("Shader"), "a collection of names"),
        (lambda: Profile(extensions={"VK_KHR_multiview"}), "not a SPIR-V extension"),
        (lambda: resolve("vulcan1.2"), "did you mean vulkan1.2"),
        (lambda: resolve("zzz"), "`spinir profiles` lists"),
        (lambda: resolve("absent.json"), "absent.json: no such file"),
    ],
)
def test_wrong_names(make, message):
    with pytest.raises(InvalidProfile, match=message):
        make()


def test_every_published_profile_loads_and_the_built_in_ones_agree():
    compared = set()
    for name, theirs in published():
        assert "Shader" in theirs.capabilities
        if builtin.name_of(name):
            ours = resolve(name)
            compared.add(ours.name)
            assert ours.capabilities == theirs.capabilities, name
            assert ours.extensions == theirs.extensions, name
            assert ours.spirv_version == theirs.spirv_version
            assert ours.device.offers <= theirs.device.offers
            for limit, value in theirs.device.limits.items():
                if minimums.bears_on_shaders(limit) and "UpdateAfterBind" not in limit:
                    assert ours.device.limits[limit] == value, (name, limit)
    assert compared == {name for name in builtin.ROWS if not name.startswith("vulkan")}


def test_what_each_version_guarantees():
    profiles = [resolve(f"vulkan1.{minor}") for minor in range(5)]
    assert [p.spirv_version for p in profiles] == [0x10000, 0x10300, 0x10500, 0x10600, 0x10600]
    for capability, first in [
        ("MultiView", 1),
        ("ShaderNonUniform", 2),
        ("DotProduct", 3),
        ("Int8", 4),
    ]:
        assert [capability in p.capabilities for p in profiles] == [n >= first for n in range(5)]
    assert [p.device.limits["maxPushConstantsSize"] for p in profiles] == [128] * 4 + [256]
    assert {"Kernel", "Float64"} <= resolve("all").capabilities
    assert resolve("Roadmap-2022").name == "roadmap2022"


def test_real_devices():
    apple = device("apple_m1")
    assert apple.name == "Apple M1"
    assert "MultiViewport" in apple.capabilities
    assert not {"Geometry", "Float64"} & apple.capabilities
    # The export lists VK_SHADER_STAGE_ALL beside three stages.
    assert "subgroupSupportedStages=VK_SHADER_STAGE_VERTEX_BIT" not in apple.device.offers
    assert "tessellationIsolines" not in apple.device.offers
    assert device("adreno").device.subgroup_sizes == [64, 128]
    # Only the structs of extensions, under old names.
    assert {"Int8", "StorageBuffer16BitAccess"} <= device("gtx_660").capabilities


def test_the_newest_spirv_may_come_from_an_extension(write):
    assert resolve(write({"extensions": {"VK_KHR_spirv_1_4": 1}})).spirv_version == 0x10400


def test_an_extension_brings_its_required_features_unless_they_are_denied(write):
    block = {"extensions": {"VK_KHR_8bit_storage": 1}}
    assert "StorageBuffer8BitAccess" in resolve(write(block)).capabilities
    block |= features("VkPhysicalDevice8BitStorageFeaturesKHR", storageBuffer8BitAccess=False)
    assert "StorageBuffer8BitAccess" not in resolve(write(block)).capabilities
    assert "Int16" not in resolve(write(features(shaderInt16=False), version="1.4.0")).capabilities


def test_structs_that_share_a_member_name_are_kept_apart(write):
    block = features("VkPhysicalDeviceCooperativeMatrixFeaturesNV", cooperativeMatrix=True)
    capabilities = resolve(write(block)).capabilities
    assert "CooperativeMatrixNV" in capabilities
    assert "CooperativeMatrixKHR" not in capabilities


def test_numbers_and_flags_in_every_spelling(write):
    block = limits(maxComputeSharedMemorySize="0x8000", maxComputeWorkGroupSize=[8, "4", 2.0])
    block["properties"][SUBGROUP] = {
        "supportedOperations": 9,
        "supportedStages": ["VK_SHADER_STAGE_ALL"],
    }
    block |= features("VkPhysicalDeviceFeatures2", features={"shaderFloat64": 1})
    profile = resolve(write(block))
    assert {"GroupNonUniformBallot", "Float64"} <= profile.capabilities
    assert "GroupNonUniformVote" not in profile.capabilities
    assert "subgroupSupportedStages=VK_SHADER_STAGE_VERTEX_BIT" in profile.device.offers
    assert profile.device.limits["maxComputeSharedMemorySize"] == 32768
    assert profile.device.limits["maxComputeWorkGroupSize[1]"] == 4


def test_what_a_newer_vulkan_adds_is_ignored(write):
    block = features("VkPhysicalDeviceFutureFeaturesKHR", shaderInt64=True, odd=[{}])
    block["extensions"] = {"VK_KHR_future": 1}
    profile = resolve(write(block, version="1.7.900"))
    assert profile.capabilities == resolve("vulkan1.4").capabilities


def test_alternatives_promise_what_each_of_them_does(write):
    blocks = {
        "a": features(shaderInt64=True, shaderInt16=True) | limits(maxPushConstantsSize=512),
        "b": features(shaderInt64=True) | limits(maxPushConstantsSize=256),
        "core": features("VkPhysicalDeviceVulkan12Features", shaderFloat16=True),
        "amd": {"extensions": {"VK_AMD_gpu_shader_half_float": 1}},
    }
    profile = resolve(write(blocks, {"P": {"capabilities": [["a", "b"], ["core", "amd"]]}}))
    assert {"Int64", "Float16"} <= profile.capabilities
    assert "Int16" not in profile.capabilities
    assert profile.device.limits["maxPushConstantsSize"] == 256


def test_required_profiles_come_from_the_folder_or_are_built_in(write, tmp_path):
    (tmp_path / "broken.json").write_text("{")
    write({"x": features(shaderFloat64=True)}, {"Base": {"capabilities": ["x"]}}, file="base.json")
    path = write({}, {"P": {"capabilities": [], "profiles": ["Base", "VP_KHR_roadmap_2024"]}})
    assert {"Float64", "Int8"} <= resolve(path).capabilities


def test_a_file_with_several_profiles(write):
    path = write({}, {"One": {"capabilities": []}, "Two:b": {"capabilities": []}})
    assert resolve(f"{path}:Two:b").name == "Two:b"
    with pytest.raises(InvalidProfile, match=r"holds 2 profiles(.|\n)*json:One(.|\n)*json:Two:b"):
        resolve(path)
    with pytest.raises(InvalidProfile, match="did you mean One"):
        resolve(f"{path}:Onne")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(write, encoding):
    path = write(features(shaderInt64=True))
    path.write_text(path.read_text().replace(", ", ",\r\n"), encoding=encoding)
    assert "Int64" in resolve(path).capabilities


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n  "profiles": }', r"bad.json:2:15: this is not valid JSON"),
        (b"", "bad.json:1:1"),
        (b"\x03\x02\x23\x07\xff\xfe\xfd", "not JSON text"),
        (b"[" * 200_000, "not JSON text"),
        (b"[1]", "not Vulkan Profiles JSON"),
        (b'{"profiles": {"P": {"capabilities": []}}}', "at profiles.P.api-version: expected"),
        (b'{"profiles": {"P": {"capabilities": ["x"]}}}', "at profiles.P.capabilities: expected"),
        (b'{"profiles": {"P": {"capabilities": [], "profiles": ["P"]}}}', "P -> P"),
        (b'{"profiles": {"P": {"capabilities": [], "profiles": ["Q"]}}}', "Q is required"),
    ],
    ids=range(9),
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(InvalidProfile, match=message):
        resolve(tmp_path / "bad.json")


def test_a_wrong_value_is_given_its_place(write):
    place = "capabilities.block.features.VkPhysicalDeviceFeatures.shaderInt16"
    with pytest.raises(InvalidProfile, match=f'at {place}: expected true or false, but found "no"'):
        resolve(write(features(shaderInt16="no")))


def test_the_vulkan_tables_are_up_to_date(tmp_path):
    registry = tools_folder() / "share/vulkan/registry/vk.xml"
    script = ROOT / "scripts/generate_vulkan_tables.py"
    subprocess.run([sys.executable, script, registry, tmp_path / "tables.py"], check=True)
    generated = (tmp_path / "tables.py").read_text()
    if f'"{vulkan_tables.RELEASE}"' not in generated:
        pytest.skip("the registry here is of another release")
    assert generated == (ROOT / "src/spinir/profiles/vulkan_tables.py").read_text()
