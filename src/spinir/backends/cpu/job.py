"""The layout of the two blocks of memory that a kernel is given, in 64-bit words or in bytes."""

from typing import Final

# A job describes one dispatch, and all threads share it. The first cache line is the driver's.
NEXT: Final = 0  # the first workgroup that no thread has taken
END: Final = 1
RUNNING: Final = 2  # how many threads are at work on it
STOP: Final = 3
SHARE: Final = 4  # a thread takes the rest divided by this at a time, and at least one
KERNEL: Final = 5
GROUPS: Final = 8  # three words, as is the next
BASE: Final = 11
DEVICE_INDEX: Final = 14
PUSH: Final = 15  # an address and a size, as are the next, and each slot
ADDRESSABLE: Final = 17  # a table of address, size and writable size; and its length
SLOTS: Final = 19  # for a descriptor array, a table of addresses and sizes; and its length

# Each thread has its own scratch, which starts with these, in bytes.
FUEL: Final = 0  # what the kernel may still do before it must call POLL
POLL: Final = 8  # a function of the scratch, which gives new fuel, or 0 to stop
JOB: Final = 16
PYTHON_STATE: Final = 24
CALLBACK: Final = 32
ZEROS: Final = 256  # what a load out of range reads
TRASH: Final = 1280  # where a store out of range goes
MEMORY: Final = 2304  # shared memory, and then the packs' own
MARGIN: Final = 8192  # after the end, since a load of a whole vector may read past what it needs
LARGEST_ACCESS: Final = TRASH - ZEROS

# The buffers for which a kernel that is not `wide` is right.
SMALLEST_BUFFER: Final = 4
LARGEST_BUFFER: Final = (1 << 30) - 1
