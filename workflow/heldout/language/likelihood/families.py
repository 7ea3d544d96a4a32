"""What is known of Stan's own distributions: how each is vectorised, and its element-wise twin."""

import re

from heldout.language import syntax as s
from heldout.language.likelihood.algebra import bare, binary, call, expression
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.kinds import MATRIX, Scope

_DISCRETE = re.compile(
    "bernoulli|beta_binomial|beta_neg_binomial|binomial|categorical|dirichlet_multinomial"
    "|discrete_range|hypergeometric|multinomial|neg_binomial|ordered_|poisson|yule_simon"
)
_SUFFIX = re.compile(r"_(lpdf|lpmf|lcdf|lccdf|cdf)$")
# The rank of the variate and of each argument for one observation, where any is not a number.
_RANKS = {
    **dict.fromkeys(("multi_normal", "multi_normal_cholesky", "multi_normal_prec"), (1, 1, 2)),
    **dict.fromkeys(("multi_student_t", "multi_student_t_cholesky"), (1, 0, 1, 2)),
    **dict.fromkeys(("dirichlet", "multinomial", "multinomial_logit"), (1, 1)),
    **dict.fromkeys(("categorical", "categorical_logit"), (0, 1)),
    **dict.fromkeys(("ordered_logistic", "ordered_probit"), (0, 0, 1)),
    "dirichlet_multinomial": (1, 1),
    "normal_id_glm": (0, 1, 0, 1, 0),
    "bernoulli_logit_glm": (0, 1, 0, 1),
    "binomial_logit_glm": (0, 0, 1, 0, 1),
    "poisson_log_glm": (0, 1, 0, 1),
    "neg_binomial_2_log_glm": (0, 1, 0, 1, 0),
    "ordered_logistic_glm": (0, 1, 1, 1),
    "categorical_logit_glm": (0, 1, 1, 2),
}
_NOT_VECTORISED = ("wishart", "inv_wishart", "lkj_", "multi_gp", "gaussian_dlm", "laplace_")


def density_name(family: str, variate: s.Node, scope: Scope) -> str:
    """The function behind `variate ~ family(...)`."""
    own = [name for name in (f"{family}_lpmf", f"{family}_lpdf") if scope.defines(name)]
    if own:
        return own[0 if scope.kind(variate).base == "int" else -1]
    return f"{family}_lpmf" if _DISCRETE.match(family) else f"{family}_lpdf"


def family_of(node: s.Node) -> tuple[str, str]:
    """`("normal", "lccdf")` for a call of `normal_lccdf`; empty for what is no distribution."""
    node = bare(node)
    if isinstance(node, s.Call) and node.arguments and (found := _SUFFIX.search(node.function)):
        return node.function[: found.start()], found[1]
    return "", ""


def variate_of(node: s.Node) -> s.Node | None:
    node = bare(node)
    return node.arguments[0] if isinstance(node, s.Call) and family_of(node)[0] else None


def repeated(density: s.Call, scope: Scope) -> list[bool]:
    """For each argument of a log density or log CDF, whether it holds a value per observation."""
    family, suffix = family_of(density)
    if suffix in ("", "cdf") or scope.function(density) or family.startswith(_NOT_VECTORISED):
        return []
    ranks = _RANKS.get(family, (0,) * len(density.arguments))
    return [scope.rank(x) > rank for x, rank in zip(density.arguments, ranks, strict=True)]


def twin(density: s.Call, elements: Elements, index: s.Node) -> s.Call:
    """The density of one observation of a vectorised call."""
    each = zip(density.arguments, repeated(density, elements.scope), strict=True)
    arguments = (elements.at(x, index) if many else elements.once(x) for x, many in each)
    return without_glm(call(density.function, *arguments), elements.scope)


def without_glm(density: s.Call, scope: Scope) -> s.Call:
    """A `_glm` density of one observation as the plain density of its linear predictor."""
    family, suffix = family_of(density)
    if not family.endswith("_glm") or scope.function(density):
        return density
    function = f"{family.removesuffix('_glm').removesuffix('_id')}_{suffix}"
    position = _RANKS[family].index(1)
    before, (x, *after) = density.arguments[:position], density.arguments[position:]
    if family == "ordered_logistic_glm":
        return call(function, *before, binary(x, "*", after[0]), after[1])
    intercept, slopes, *rest = after
    template = "a + (x * b)'" if scope.kind(slopes) == MATRIX else "a + x * b"
    return call(function, *before, expression(template, a=intercept, x=x, b=slopes), *rest)


def truncated(density: s.Call, value: s.Node, limits: s.Range) -> s.Node:
    """`value`, the density's term, as the Stan Reference Manual truncates it by `T[low, high]`."""
    (family, suffix), (y, *arguments) = family_of(density), density.arguments
    low, high = limits.low, limits.high

    def at(limit: s.Node, kind: str) -> s.Node:
        return call(f"{family}_{kind}", limit, *arguments)

    if low and high:
        mass: s.Node = call("log_diff_exp", at(high, "lcdf"), at(low, "lcdf"))
    elif low or high:
        mass = at(low, "lccdf") if low else at(high or y, "lcdf")
    else:
        return value
    if low and suffix == "lpmf":
        mass = call("log_sum_exp", at(low, "lpmf"), mass)
    outside = " || ".join(["y < low"] * bool(low) + ["y > high"] * bool(high))
    values = {"y": y, "low": low or y, "high": high or y, "density": value, "mass": mass}
    return expression(f"{outside} ? negative_infinity() : density - mass", **values)
