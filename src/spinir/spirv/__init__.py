"""The SPIR-V format: its grammar, its words, and its assembly text."""
