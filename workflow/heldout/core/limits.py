"""Sizes past which a run is refused at once. docs/config.md states them."""

MAX_ROWS = 1_000_000
MAX_DRAWS_TIMES_POINTS = 1_000_000_000
MAX_ARRAY_VALUES = 100_000_000  # that one input expands to; as JSON it is over a gigabyte
MAX_EXPRESSION_CHARACTERS = 2_000
MAX_EXPRESSION_DEPTH = 50
MIN_DRAWS_A_CHAIN = 10
MAX_NESTING = 1000  # levels of a program's tree; any deeper, and Python's own stack may overflow
MAX_CONFIG_VALUES = 2_000_000  # anchors can make a short file stand for billions
MAX_CONFIG_DEPTH = 30
