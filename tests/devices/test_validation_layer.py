"""Our verdicts against the Khronos validation layer's, on lavapipe.

Lavapipe has nearly every feature, so the comparison is repeated with features switched off, both
in the device and in its profile. `pytest --whole -s` prints the counts.
"""

import json
import random
import re
from collections import Counter

import pytest

import spinir
from spinir.interface.module import Module
from spinir.profiles import resolve
from support import corpus_modules, run_tool, sample, tools_folder
from support.validation_layer import verdicts

STAGES = {
    "Vertex": 1,
    "TessellationControl": 2,
    "TessellationEvaluation": 4,
    "Geometry": 8,
    "Fragment": 16,
    "GLCompute": 32,
    "TaskEXT": 64,
    "MeshEXT": 128,
}
DESCRIPTOR_TYPES = {
    "sampler": 0,
    "combined_image_sampler": 1,
    "sampled_image": 2,
    "storage_image": 3,
    "uniform_texel_buffer": 4,
    "storage_texel_buffer": 5,
    "uniform_buffer": 6,
    "storage_buffer": 7,
    "input_attachment": 10,
    "acceleration_structure": 1000150000,
}
HARNESS_NEEDS = {"shaderObject", "dynamicRendering"}

# What only the layer reports, by a pattern of its VUID or its message.
THEIRS_ALONE = {
    "CooperativeMatrixKHR-10163|MulAddKHR-10060": "no profile lists the shapes of matrices",
    "DescriptorAlignment-1147": "the layout of descriptor heaps is not checked",
    "-08737|-08460|pName-08440": "the layer takes the module for invalid, and spirv-val does not",
    "Unsupported extension: DebugInfo": "the driver refuses an old set of debug instructions",
    "out-of-bounds|func_param_idx": "the driver fails on an empty struct",
}
# What only we report, by a pattern of the message. Each is a rule of the specification.
OURS_ALONE = {
    "Indexing needs|CubeArray needs": "the layer looks only at capabilities that are declared",
    "shaderMaximalReconvergence": "the layer checks the extension, and not its feature",
    "member b of type.Foo": "the layer lets a member lie in the padding of a row-major matrix",
}


def job_for(code, entry):
    """The pipeline layout is that which `reflect` gives, so the layer checks that as well."""
    job = {"code": code, "entry": entry.name, "stage": STAGES[entry.model], "push": 0, "sets": []}
    try:
        info = spinir.reflect(code, entry=entry.name, stage=entry.model)
    except spinir.Unsupported:
        return job, False
    used = [one for one in info.descriptors if one.used]
    sets = [{} for _ in range(max((one.set + 1 for one in used), default=0))]
    is_plain = "DescriptorHeapEXT" not in info.requirements.capabilities  # heaps have no layout
    for one in used:
        row = (one.binding, DESCRIPTOR_TYPES[one.type], max(one.count, 1))
        is_plain &= sets[one.set].setdefault(one.binding, row) == row
    job["sets"] = [list(bindings.values()) for bindings in sets]
    job["push"] = info.push_constants.size if info.push_constants else 0
    return job, is_plain


def explanation(table, text):
    return next((why for pattern, why in table.items() if re.search(pattern, text)), None)


@pytest.mark.parametrize("share", [1, 0.8, 0], ids=["all", "most", "none"])
def test_verdicts_agree(lavapipe, tmp_path, share):
    path = tmp_path / "lavapipe.json"
    run_tool("vulkaninfo", "--json", "-o", path)
    document = json.loads(path.read_bytes())
    device = document["capabilities"]["device"]
    for struct in device["features"].values():
        for name in struct.keys() - HARNESS_NEEDS:
            struct[name] &= random.Random(name).random() < share
    path.write_text(json.dumps(document))
    profile = resolve(path)

    cases = []
    for module in sample([m for m in corpus_modules() if m.env.startswith("vulkan")], 80):
        code = module.binary()
        for entry in Module(code).entries()[:1]:
            if entry.model in STAGES:
                cases.append((module.name, entry, *job_for(code, entry)))
    tally, unexplained = Counter(), []
    errors = verdicts(tools_folder(), device, [case[2] for case in cases])
    for (name, entry, job, has_layout), theirs in zip(cases, errors, strict=True):
        if not has_layout:
            theirs = {k: v for k, v in theirs.items() if not re.search("layout-|codeType-10", k)}
        findings = spinir.check(job["code"], profile, entry=entry.name, stage=entry.model)
        ours = [finding.message for finding in findings]
        group = "compute" if entry.model == "GLCompute" else "other"
        if bool(ours) == bool(theirs):
            tally[group, "both refuse" if ours else "both accept"] += 1
            continue
        texts = ours or [f"{vuid} {message}" for vuid, message in theirs.items()]
        reasons = [explanation(OURS_ALONE if ours else THEIRS_ALONE, text) for text in texts]
        tally[group, reasons[0]] += 1
        if None in reasons:
            unexplained.append((name, texts))
    print(*sorted(tally.items(), key=str), sep="\n")
    assert not unexplained
    assert tally["compute", "both accept"]
    assert tally["compute", "both refuse"]
