"""The IR: types, ops, the builder, its text form and its analyses."""
