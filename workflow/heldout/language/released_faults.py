"""The programs for which heldout 0.2 derived a fold program with the wrong target or gradient."""

from heldout.language import syntax as s
from heldout.language.flow import Dependencies, assigned, needed_for, simple_statements
from heldout.language.fold_program import adjusts_target
from heldout.language.narrowing import HARMLESS_ON_SKIPPED_ROWS, narrow
from heldout.language.roles import Roles

_SCALINGS = {"/=", ".*=", "./="}


def released_folds_are_wrong(program: s.Program, roles: Roles) -> bool:
    """Whether refits that the release stored for this program must be redone."""
    return _dropped_a_constraint(program.transformed_parameters) or (
        not roles.weights and _scaled_skipped_rows(program, roles)
    )


def _dropped_a_constraint(transformed: s.Body) -> bool:
    """It made local variables of a simplex and its like, unless something else kept the block."""
    kinds = [node.type for node in s.declarations(transformed).values()]
    bounds = [bound for kind in kinds for bound in (kind.lower, kind.upper) if bound]
    kept = (
        adjusts_target(transformed)
        or any(kind.members or "ordered" in kind.base for kind in kinds)
        or s.names(*bounds)
    )
    return not kept and any(kind.base != kind.unconstrained().base for kind in kinds)


def _scaled_skipped_rows(program: s.Program, roles: Roles) -> bool:
    """It scaled rows that it had left NaN by a parameter, whose gradient became NaN too."""
    known = program.data + program.transformed_data + program.parameters
    known += program.transformed_parameters
    types = {name: node.type for name, node in s.declarations(known).items()}
    needed = needed_for(program.generated_quantities, [roles.log_lik])
    rows = f"{roles.prefix}rows"
    body = narrow(needed, roles.log_lik, types, rows, HARMLESS_ON_SKIPPED_ROWS | _SCALINGS)
    sources = Dependencies(program.transformed_parameters, body)
    filled: set[str] = set()
    skipped: set[str] = set()
    for node in body:
        if isinstance(node, s.For) and node.over == s.Name(rows):
            skipped |= set().union(*(assigned(n) for n, _ in simple_statements(node.body))) - filled
        elif isinstance(node, s.Assign) and node.operator in _SCALINGS:
            by_parameter = sources.of(node.value) & s.declarations(program.parameters).keys()
            if by_parameter and assigned(node) & skipped:
                return True
        elif (isinstance(node, s.Declare) and node.value) or (
            isinstance(node, s.Assign) and isinstance(node.left, s.Name) and node.operator == "="
        ):
            filled |= assigned(node)
            skipped -= filled
    return False
