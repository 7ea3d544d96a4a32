"""Whether a program's text shows that the gradients at its draws must average zero."""

from heldout.language import syntax as s
from heldout.language.flow import Dependencies, with_functions

_JUMPS = {
    *("step", "int_step", "floor", "ceil", "round", "trunc", "fmod", "to_int", "sign"),
    *("rank", "sort_indices_asc", "sort_indices_desc", "uniform", "pareto", "pareto_type_2"),
}
_TESTS = {"<", "<=", ">", ">=", "==", "!="}


def _family(function: str) -> str:
    return function.rpartition("_")[0] if function.endswith(s.CONDITIONAL_SUFFIXES) else function


def is_smooth(program: s.Program) -> bool:
    """False if the model compares, rounds or ranks anything that a parameter may have reached."""
    model = program.transformed_parameters + program.model
    parameters = s.declarations(program.parameters)
    # A unit vector's saved draws have lost their length, and with it their true gradients.
    if any(isinstance(n, s.Type) and n.base == "unit_vector" for n in s.walk(*parameters.values())):
        return False
    varying = Dependencies(model).on(parameters)
    for root in with_functions(program, *model):
        for node in s.walk(root):
            tests = isinstance(node, s.Binary) and node.operator in _TESTS
            call = node.distribution if isinstance(node, s.Tilde) else node
            jumps = isinstance(call, s.Call) and _family(call.function) in _JUMPS
            # Any argument of a user's function may be a parameter.
            if (tests or jumps) and (isinstance(root, s.Function) or s.names(node) & varying):
                return False
    return True
