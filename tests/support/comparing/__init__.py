"""Cases on which every device must agree with `reference`, and the devices to hold against it."""
