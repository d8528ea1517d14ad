"""The commands. Each file has `add_arguments(parser)` and `run(arguments) -> exit status`."""
