"""Work on many shaders at once: here, in processes of our own, or on any executor."""
