"""What ulpine decides as it writes a file: it keeps one branch of each `if` on these."""

# Some tensor has a type that numpy lacks; the next three say which kinds.
RAW_BITS = True
BFLOAT16 = True
BYTE_TYPES = True  # of 8 bits or fewer
PACKED = True
SEQUENCES = True  # or optionals

# Of repro.py.
KNOWN_ANSWER = True
MEMORY_LIMITED = True
COMPILED = True
ON_CPU = True
TRAINING = True
OLD_OPSET = True
PROTOBUF_OUTPUTS = True
NEEDS_CXX = True
FIXED_SHAPES = True

# Of a unit test.
BAND = True
EMBEDDED = True
FIXED_TOLERANCE = True
OPTIMISATION_LEVELS = True
POISONED = False
