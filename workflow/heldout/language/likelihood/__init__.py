"""Take the likelihood from the model block.

The target is a sum of terms. `derive_likelihood(program, response, settings)` is a pure function
of the parsed program that copies the model block so that each term of the response is added to its
own entry of a pointwise variable. The user's control flow then does the work. It returns a
`Likelihood`:

- `terms` classifies each statement that adds to the target, with its line in the user's file if
  the program was parsed with `parse_program(text, lines)`. It refuses nothing itself: a term that
  is `AMBIGUOUS`, `UNSPLIT`, `SUMMARY` or `PREDICTS_OTHER` is left out of the statements.
- `statements(log_lik, replicate)` declares and fills variables of those names. It can stand
  anywhere at the top level of generated quantities. Densities keep their constants, and one of a
  transformed response gets its Jacobian, so the entries and the priors sum to the target up to a
  function of the data. The exception is a `conditional` term, whose entries are each value's
  density given all the others.

The passes, each from tree to tree:

1. `increments` renames locals apart and writes `~` as `target +=`. `accumulators` does the same
   for a sum that is built up in a variable.
2. `splitting` opens functions that take many rows, and turns vectorised terms into loops, by the
   types of `kinds`, the `elements` of containers, the twins of `families` and the `conditionals`.
3. `tracing` finds which values of the response each term reads, and through what `transforms`.
4. `terms` gives each term its role and its entry in a `layout`.
5. `derive` writes the statements, with the `jacobians` and the `replicates`.

All of this only proposes. The audit decides by numbers whether the entries are right.
"""

from heldout.language.likelihood.candidates import ResponseCandidate, find_candidates
from heldout.language.likelihood.derive import Likelihood, Term, derive_likelihood
from heldout.language.likelihood.layout import DerivationSettings
from heldout.language.likelihood.terms import Role

__all__ = [
    "DerivationSettings",
    "Likelihood",
    "ResponseCandidate",
    "Role",
    "Term",
    "derive_likelihood",
    "find_candidates",
]
