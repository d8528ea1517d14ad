"""The reference interpreter: slow, plain, and the oracle for every other device."""
