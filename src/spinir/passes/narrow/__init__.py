"""The parts of `lower_narrow_integers`."""
