"""Each value of a multivariate normal or Student-t, given all the others.

With precision Q and g = Q (y − μ), yᵢ given the rest has location yᵢ − gᵢ / Qᵢᵢ (Bürkner, Gabry
and Vehtari 2021, "Efficient leave-one-out cross-validation for Bayesian non-factorized normal and
Student-t models").
"""

from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.likelihood.algebra import call, expression, loop, statements
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.families import family_of, repeated
from heldout.language.likelihood.increments import Increment
from heldout.language.likelihood.kinds import Scope


def has_conditionals(node: s.Node, scope: Scope) -> bool:
    return (
        isinstance(node, s.Call)
        and family_of(node)[0].startswith(("multi_normal", "multi_student_t"))
        and not scope.function(node)
        and not any(repeated(node, scope))
    )


def conditionals(term: Increment, scope: Scope) -> s.Body:
    assert isinstance(term.value, s.Call)
    family, elements = family_of(term.value)[0], Elements(scope)
    y, *degrees, mu, matrix = term.value.arguments
    n, i = elements.length(y), scope.fresh("i")
    vector, real = s.Type("vector", sizes=(n,)), s.Type("real")
    values = {
        "y": y,
        "mu": mu,
        "n": n,
        "i": i,
        "y_i": elements.at(y, i),
        "given": call("cholesky_decompose", matrix) if family in _COVARIANCES else matrix,
        "M": scope.fresh("spread", s.Type("matrix", sizes=(n, n))),
        **{name: scope.fresh(name, vector) for name in ("residual", "pull")},
        **{name: scope.fresh(name, real) for name in ("precision", "squares")},
    }
    # Only the held-out diagonal elements of Q are solved for, which spares a fold the inverse.
    pull, precision = (
        ("M * residual", "M[i, i]")
        if family.endswith("_prec")
        else (
            "mdivide_right_tri_low(mdivide_left_tri_low(M, residual)', M)'",
            "dot_self(mdivide_left_tri_low(M, one_hot_vector(n, i)))",
        )
    )
    before = statements(
        "matrix[n, n] M = given; vector[n] residual = to_vector(y) - to_vector(mu);"
        f"vector[n] pull = {pull}; real squares = dot_product(residual, pull);",
        **values,
    )
    density = "normal_lpdf(y_i | y_i - pull[i] / precision, inv_sqrt(precision))"
    if degrees:
        values["nu"] = degrees[0]
        density = (
            "student_t_lpdf(y_i | nu + n - 1, y_i - pull[i] / precision,"
            "sqrt((nu + squares - square(pull[i]) / precision) / (nu + n - 1) / precision))"
        )
    each = replace(term, value=expression(density, **values), conditional=True)
    return (*before, loop(i, n, (*statements(f"real precision = {precision};", **values), each)))


_COVARIANCES = ("multi_normal", "multi_student_t")
