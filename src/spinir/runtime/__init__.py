"""What every device shares: kernels, bindings, push constants and images."""
