"""What a shader needs of a device, and what it exposes to the host."""
