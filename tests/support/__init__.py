"""What the tests share: outside tools, corpora, and sampling.

A helper that needs something absent skips the test that calls it, and says why.
"""

from support.corpus import CorpusModule, corpus_modules, ggml_shaders
from support.folders import CACHE, ROOT, shared
from support.sampling import sample
from support.tools import glslang, run_tool, spirv_as, spirv_dis, spirv_val, tools_folder

__all__ = [
    "CACHE",
    "ROOT",
    "CorpusModule",
    "corpus_modules",
    "ggml_shaders",
    "glslang",
    "run_tool",
    "sample",
    "shared",
    "spirv_as",
    "spirv_dis",
    "spirv_val",
    "tools_folder",
]
