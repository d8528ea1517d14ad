"""The passes that build checks into executable NIR. `shader.instrument` runs them."""
