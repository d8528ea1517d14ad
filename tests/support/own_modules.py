"""The modules of tests/breadth/modules.txt, which have what the corpus lacks."""

import functools
import re

from support.folders import ROOT
from support.terse import terse

OUT = """
OpDecorate %words ArrayStride 4
OpDecorate %Words Block
OpMemberDecorate %Words 0 Offset 0
OpDecorate %out DescriptorSet 0
OpDecorate %out Binding 0
%words = OpTypeRuntimeArray %u32
%Words = OpTypeStruct %words
%out = OpVariable %StorageBuffer_Words StorageBuffer
"""


class OwnModule:
    """It serves where a `CorpusModule` does."""

    def __init__(self, header, text):
        self.name, self.stage, self.env, *capabilities = header.split()
        self.capabilities = " ".join(capabilities)
        self.text = OUT + text if re.search(r"%out\b", text) else text
        self.spirv_val_flags = ["--target-env", self.env]

    def __repr__(self):
        return self.name

    def binary(self, old="", new=""):
        """The module, with one piece of its text replaced if that is asked for."""
        assert old in self.text
        text = self.text.replace(old, new) if old else self.text
        return terse(text, self.capabilities, self.stage, self.env)


@functools.cache
def own_modules():
    _, *parts = re.split(
        r"^\[(.*)\]$", (ROOT / "tests/breadth/modules.txt").read_text(), flags=re.M
    )
    modules = [
        OwnModule(header, text) for header, text in zip(parts[::2], parts[1::2], strict=True)
    ]
    return {module.name: module for module in modules}
