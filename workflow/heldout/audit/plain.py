"""Recognise a `log_lik` that is plainly a built-in density, which needs no integration."""

from heldout.audit.reading import Reading
from heldout.language import syntax as s
from heldout.language.flow import assigned, simple_statements, terms

# Their arguments set their support.
_BOUNDED = {"uniform", "pareto", "pareto_type_2", "wiener", "discrete_range", "hypergeometric"}


def is_plain_density(reading: Reading, several_values: bool) -> bool:
    """Whether each entry is a built-in density of its own response, and no more.

    An entry that covers several values may sum densities, and use earlier values in later ones.
    """
    if reading.truncations or reading.can_rule_out:
        return False

    def uses_response(*nodes: s.Node) -> bool:
        return not several_values and bool(reading.in_log_lik.of(*nodes) & reading.response)

    def is_density(term: s.Node) -> bool:
        if not isinstance(term, s.Call):
            return False
        if term.function == "log_mix" and len(term.arguments) == 3:
            return all(map(is_density, term.arguments[1:])) and not uses_response(term.arguments[0])
        return (
            reading.is_builtin_density(term)
            and (term.function.rpartition("_")[0] not in _BOUNDED or bool(reading.roles.weights))
            and not uses_response(*term.arguments[1:])
        )

    for node, control in simple_statements(reading.statements):
        value, operator = getattr(node, "value", None), getattr(node, "operator", "=")
        if reading.roles.log_lik not in assigned(node) or value is None or _is_zero(value):
            continue
        parts = list(terms(value))
        if several_values and isinstance(node, s.Assign):
            parts = [(sign, term) for sign, term in parts if term != node.left]
        if several_values:
            in_form = operator in ("=", "+=") and len(set(parts)) == len(parts)
        else:
            in_form = operator == "=" and len(parts) == 1
        densities = all(sign > 0 and is_density(term) for sign, term in parts)
        if not (in_form and densities) or uses_response(*control):
            return False
    return True


def _is_zero(value: s.Node) -> bool:
    if isinstance(value, s.Call) and value.function.startswith("rep_"):
        value = value.arguments[0]
    if isinstance(value, s.Call):
        return value.function.startswith("zeros_")
    return isinstance(value, s.Literal) and float(value.text) == 0
