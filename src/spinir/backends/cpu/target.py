"""The processor that code is made for."""

from __future__ import annotations

from typing import final


@final
class Target:
    """LLVM's names for it, and what of its vector unit changes the code that we write."""

    def __init__(self, triple: str, cpu: str, features: str) -> None:
        self.triple = triple
        self.cpu = cpu
        self.features = features
        enabled = features.split(",")
        self.has_masks = (
            "+avx512bw" in enabled and "+avx512dq" in enabled
        )  # and with them, quick gathers and scatters
        self.has_masked_words = "+avx2" in enabled  # masked loads and stores of 32 and 64 bits
        self.vector_bytes = 64 if self.has_masks else 32 if self.has_masked_words else 16
        self.has_fma = "+fma" in enabled or not triple.startswith("x86")
        self.converts_halves = "+f16c" in enabled or not triple.startswith("x86")

    def can_mask(self, bits: int) -> bool:
        return self.has_masks or (self.has_masked_words and bits >= 32)

    def __repr__(self) -> str:
        return f"{self.triple} {self.cpu} {self.features}"
