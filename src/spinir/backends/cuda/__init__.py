"""The `cuda` device: NIR to PTX through LLVM, run by NVIDIA's driver."""
