"""What can only be refused once the plans of all models are known."""

from collections.abc import Sequence

from heldout.core.errors import HeldoutError
from heldout.data.names import suggestion
from heldout.design.outcome import require_same_outcome
from heldout.design.plan import Plan
from heldout.language.parser import parse_program
from heldout.language.syntax import declarations


def check_together(plans: Sequence[Plan]) -> None:
    require_same_outcome(plans)
    for plan in plans:
        if isinstance(inits := plan.request.model.sampler.inits, dict):
            # Models may share one set of initial values, of which each takes its own.
            sharing = [p for p in plans if p.request.model.sampler.inits == inits]
            known = [
                n for p in sharing for n in declarations(parse_program(p.user_program).parameters)
            ]
            for name in sorted(inits.keys() - set(known)):
                raise HeldoutError(
                    f"Model '{plan.name}': `inits` names `{name}`, which is not in the parameters "
                    f"block. {suggestion(name, known, 'parameters')}"
                )
