"""Run a Vulkan compute shader on PyTorch tensors, between PyTorch's own kernels."""

from pathlib import Path

import torch

import spinir

shader = Path(__file__).parent.parent / "benchmarks/kernels/softmax.comp"
softmax = spinir.compile(shader, device="cuda")

queries, keys = torch.randn(2, 1024, 64, device="cuda")
scores = queries @ keys.T
weights = torch.empty_like(scores)
rows, columns = scores.shape

# Nothing is copied and nothing waits: the shader takes its turn in PyTorch's current stream.
softmax.dispatch(rows, {0: scores, 1: weights}, {"columns": columns, "scale": 0.125}, wait=False)

torch.testing.assert_close(weights, torch.softmax(scores * 0.125, dim=1))
print("the shader agrees with PyTorch")
