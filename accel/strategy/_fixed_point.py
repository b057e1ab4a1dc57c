"""What the graph and the library agree on about the integer forms of a transformer's operators."""

# The integers that stand for 1 in their results.
ATTENTION = 1 << 17
GATE = 1 << 14
NORM = 1 << 19
SOFTMAX = 1 << 25

SCORE_STEP = 1 / 40  # of attention. 255 steps below the largest score, a weight rounds to 0.
LONGEST_ROW = 1 << 14  # of a softmax, and of the keys
