"""ulpine keeps one branch of each `if` on these as it writes a file. Workers take the first."""

# Some tensor has a type that numpy lacks; the next three say which kinds.
RAW_BITS = True
BFLOAT16 = True
BYTE_TYPES = True  # of 8 bits or fewer
PACKED = True
SEQUENCES = True  # or optionals
MAPS = True  # from ZipMap

# Of repro.py.
KNOWN_ANSWER = True
MEMORY_LIMITED = True
POISONED = True
LOST_OUTPUT = True
PATTERNED = True
EARLIER_RUNS = True
ON_CPU = True
WEBGPU = True
CONFIGURED = True
PROTOBUF_OUTPUTS = True

# Of a unit test.
BAND = True
EMBEDDED = True
FIXED_TOLERANCE = True
OPTIMISATION_LEVELS = True
