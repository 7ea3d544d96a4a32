"""Find a truncation that the model block writes by hand.

Its normalising term is free of the response, so no change of the response can reveal it.
"""

from collections.abc import Iterator

from heldout.audit.plain import is_plain_density
from heldout.audit.reading import Reading
from heldout.language import syntax as s
from heldout.language.flow import (
    assigned,
    is_density,
    simple_statements,
    terms,
    values_read,
    with_functions,
)


def model_truncates(reading: Reading) -> bool:
    reached = s.walk(*with_functions(reading.program, *reading.likelihood))
    if any(isinstance(node, s.Tilde) and node.truncation for node in reached):
        return True
    return any(
        reading.has_cdf(node) and reading.in_model.of(node) & set(reading.parameters)
        for node, _ in simple_statements(reading.model)
    )


def normaliser_left_out(reading: Reading) -> s.Node | None:
    """A term such as `-normal_lccdf(0 | mu, sigma)` that the model has and log_lik lacks."""
    censors = reading.log_lik_has_cdf
    if censors and not _only_censors(reading):
        return None
    sources = reading.in_model.of(*reading.likelihood)
    needed = sources & set(reading.parameters)
    for node, control in simple_statements(reading.model):
        direct = "target" in assigned(node)
        for term in _subtracted(node) if direct or assigned(node) & sources else ():
            read = reading.in_model.of(term)
            if not (needed and needed <= read) or (censors and read & reading.response):
                continue
            if _is_log_cdf(term) or (direct and reading.has_cdf(term)):
                return term
            if direct and _is_a_term_per_row(reading, term, control, needed):
                return term
    for function in with_functions(reading.program, *reading.likelihood):
        body = function.body if isinstance(function, s.Function) else None
        for node, _ in simple_statements(body or ()):
            for term in filter(_is_log_cdf, _subtracted(node)):
                return term
    return None


def _only_censors(reading: Reading) -> bool:
    """Whether each CDF in log_lik is taken at the response, and so is no normalising term."""
    reached = with_functions(reading.program, *reading.statements)
    if reading.has_cdf(*(node for node in reached if isinstance(node, s.Function))):
        return False
    own = [c for c in s.calls(*reading.statements) if reading.has_cdf(s.Call(c.function, ()))]
    return all(reading.in_log_lik.of(*call.arguments[:1]) & reading.response for call in own)


def _subtracted(statement: s.Node) -> Iterator[s.Node]:
    value = getattr(statement, "value", None)
    outer = -1 if getattr(statement, "operator", "") == "-=" else 1
    for sign, term in terms(value) if value else ():
        if outer * sign * _sign(term) < 0:
            yield term


def _sign(term: s.Node) -> int:
    match term:
        case s.Binary(left, "*" | "/" | ".*", right):
            return _sign(left) * _sign(right)
        case s.Prefix("-", inner):
            return -_sign(inner)
        case s.Brackets("()", (inner,)):
            return _sign(inner)
    return 1


def _is_log_cdf(term: s.Node) -> bool:
    return any(call.function.endswith(("_lcdf", "_lccdf")) for call in s.calls(term))


def _is_a_term_per_row(
    reading: Reading, term: s.Node, control: tuple[s.Node, ...], parameters: set[str]
) -> bool:
    """As `-N * log(1 - exp(-rate))` is. Beside whole densities it cannot be a kernel's constant."""
    data = s.declarations(reading.original.data)
    sizes = {size for name in reading.response for size in data[name].type.shape}
    latent = any(sizes.intersection(reading.parameters[name].type.shape) for name in parameters)
    read = reading.in_model.of(term)
    counted = sizes.intersection(map(s.Name, set().union(*map(values_read, (term, *control)))))
    by_row = any(sizes.intersection(data[name].type.shape) for name in read & set(data))
    return (
        bool(counted or by_row)
        and not latent
        and read.isdisjoint(reading.response)
        and not any(map(is_density, s.walk(term)))
        and all(map(reading.is_builtin_density, reading.likelihood))
        and is_plain_density(reading, several_values=True)
    )
