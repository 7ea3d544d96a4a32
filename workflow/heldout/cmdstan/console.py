"""Follow what a sampler prints. Refit jobs import this, so it is light."""

# The words of Stan, and of the fold program, when a transformed parameter breaks its constraint.
_BROKEN_CONSTRAINT = (b"_namespace::log_prob: ", b" is out of bounds")
_ITERATION = b"Iteration:"
_SAMPLING = b"(Sampling)"


class SamplerConsole:
    """Stan calls a step past a constraint divergent, though NUTS stays exact when it turns back.

    With `refresh=1`, each iteration's complaints follow its line of progress.
    """

    def __init__(self) -> None:
        self.iteration = 0
        self.at_constraint: list[bool] = []  # for each iteration after warm-up that was printed
        self._unfinished_line, self._sampling = b"", False

    def feed(self, text: bytes) -> None:
        *lines, self._unfinished_line = (self._unfinished_line + text).split(b"\n")
        for line in lines:
            if _ITERATION in line:
                number = line.partition(_ITERATION)[2].partition(b"/")[0].strip()
                if number.isdigit():  # or the program itself has printed the word
                    self.iteration, self._sampling = int(number), _SAMPLING in line
                    self.at_constraint += [False] * self._sampling
            elif self._sampling and any(words in line for words in _BROKEN_CONSTRAINT):
                self.at_constraint[-1] = True
