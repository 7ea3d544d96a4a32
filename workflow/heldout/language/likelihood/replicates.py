"""Draw a new response from the distributions that the likelihood names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.likelihood.algebra import (
    ONE,
    bare,
    binary,
    call,
    expression,
    loop,
    statements,
    substitute,
)
from heldout.language.likelihood.elements import Elements
from heldout.language.likelihood.families import family_of, repeated, variate_of
from heldout.language.likelihood.increments import Site
from heldout.language.likelihood.kinds import Scope
from heldout.language.likelihood.mixtures import Filled, filled_components, two_components
from heldout.language.likelihood.terms import Piece
from heldout.language.likelihood.tracing import INNER, Facts, Trace, Use, latest
from heldout.language.likelihood.transforms import VALUE, inverse, is_known, slope, varies

_MAX_TRIES = 1000  # for a draw within the limits of a truncation; after that it is NaN
# Stan throws for a rate above 2^30, which would spoil the draw's log_lik too. There, a count and
# its rate agree to four digits.
_COUNT = "{{ real rate = {}; draw = rate > 0 && rate < 1e9 ? poisson_rng(rate) : round(rate); }}"
# Where `draw = family_rng(a, b, ...)` will not do. `y` is the observed value.
_DRAWS = {
    "poisson": _COUNT.format("a"),
    "poisson_log": _COUNT.format("exp(a)"),
    "neg_binomial": _COUNT.format("gamma_rng(a, b)"),
    "neg_binomial_2": _COUNT.format("gamma_rng(b, b) * a"),
    "neg_binomial_2_log": _COUNT.format("gamma_rng(b, b) * exp(a)"),
    "binomial_logit": "draw = binomial_rng(a, inv_logit(b));",
    "categorical_logit": "draw = categorical_rng(softmax(a));",
    "dirichlet": "draw = dirichlet_rng(to_vector(a));",
    "multi_normal_prec": "draw = multi_normal_rng(a, inverse_spd(b));",
    **{
        family: f"draw = to_vector({family}_rng(a, sum(y)));"
        for family in ("multinomial", "multinomial_logit", "dirichlet_multinomial")
    },
}
_LOWEST = call("negative_infinity")
_WITHOUT_RNG = ("wiener", "gaussian_dlm", "multi_gp", "lkj_", "laplace_")


class Replicator:
    def __init__(
        self,
        name: s.Name,
        scope: Scope,
        sites: Sequence[Site],
        facts: Mapping[int, Facts],
        named: Callable[[s.Node], s.Node],
    ) -> None:
        """`named` replaces what is costly to compute for each value."""
        self.name, self.scope, self.sites, self.named = name, scope, sites, named
        self.facts, self.elements = facts, Elements(scope)
        self.scored = {x for found in facts.values() for x, y in found.variates.items() if y}
        self.declared: list[s.Declare] = []  # for the whole block
        self.before: dict[int, s.Body] = {}  # by the `id` of the statement that they precede

    def fill(self, pieces: Sequence[Piece]) -> dict[int, s.Body] | None:
        """For each density, by its `id`, the statements that fill its values of the variable.

        None unless the likelihood is made of whole distributions that can be drawn from.
        """
        densities = [piece for piece in pieces if piece.reads(Use.SCORED)]
        others = [piece for piece in pieces if not piece.reads(Use.SCORED)]
        found = {}
        for piece in densities:
            beside = [other for other in others if other.site.path == piece.site.path]
            others = [other for other in others if other.site.path != piece.site.path]
            if len(densities) > 1 and piece.reads(Use.CONTROL):
                return None  # which term applies depends on the value to be drawn
            if not (body := self._replicate(piece, beside)):
                return None
            found[id(piece.term)] = body
        return None if others or not found else found

    def _is_scored(self, node: s.Call) -> bool:
        return variate_of(node) in self.scored

    def _draw(self, density: s.Node, draw: s.Name) -> s.Body | None:
        """Statements that set `draw` to a value of the density's variate."""
        density, scope = bare(density), self.scope
        if mixed := two_components(density, self._is_scored):
            share, *components = mixed
            first, second = (self._draw(component, draw) for component in components)
            same = variate_of(components[0]) == variate_of(components[1])
            if not (first and second and same):
                return None
            return (s.If(call("bernoulli_rng", share), first, second),)
        # A censored value, whose term is a tail, is drawn as if it had been observed.
        family, suffix = family_of(density)
        if suffix in ("", "cdf") or not isinstance(density, s.Call):
            return None
        if not self._is_scored(density):  # as in `1 ~ bernoulli(exp(normal_lpdf(y | ...)))`
            return None
        y, *arguments = density.arguments
        own = call(f"{family}_rng", *arguments)
        if scope.function(density):
            fits = scope.function(own) and scope.kind(own).rank == scope.rank(y) == 0
            return (s.Assign(draw, "=", own),) if fits else None
        if any(repeated(density, scope)):
            return None
        if family in _DRAWS:
            values = dict(zip("ab", arguments, strict=False))
            return statements(_DRAWS[family], y=y, draw=draw, rate=scope.fresh("rate"), **values)
        return None if family.startswith(_WITHOUT_RNG) else (s.Assign(draw, "=", own),)

    def _from_components(self, mixture: list[Filled], draw: s.Name) -> s.Body | None:
        """The component whose log weight plus Gumbel noise is highest has the mixture's law."""
        real = s.Type("real")
        best, chosen = (self.scope.fresh(x, real) for x in ("best", "chosen"))
        for filled in mixture:
            noisy, component = self.scope.fresh("noisy", real), filled.component
            if not (own := self._draw(component.density, chosen)):
                return None
            self.before[id(filled.write)] = (
                *statements("real x = w + gumbel_rng(0, 1);", w=component.log_weight, x=noisy),
                s.If(binary(noisy, ">", best), (s.Assign(best, "=", noisy), *own)),
            )
        self.declared += [s.Declare(real, chosen.name), s.Declare(real, best.name, _LOWEST)]
        return s.Assign(draw, "=", chosen), s.Assign(best, "=", _LOWEST)

    def _replicate(self, piece: Piece, normalisers: list[Piece]) -> s.Body | None:
        term, scope, elements = piece.term, self.scope, self.elements
        mixture = filled_components(piece.site, term.value, self.sites, self._is_scored)
        source = mixture[0].write if mixture else term
        variate = next(map(variate_of, filter(self._is_scored, s.calls(source))), None)
        if not variate or not term.is_unscaled or len(normalisers) > 1:
            return None
        trace: Trace = self.facts[id(source)].variates[variate]
        is_vector, counter, reads = scope.rank(variate) == 1, scope.fresh("k"), latest(trace)
        if len(reads) != 1 or scope.rank(variate) > (not mixture):
            return None
        if is_vector and INNER.name not in s.names(*reads[0].at):
            return None
        kind = s.Type("vector", sizes=(elements.length(variate),)) if is_vector else s.Type("real")
        draw = scope.fresh("draw", kind)
        body = self._from_components(mixture, draw) if mixture else self._draw(term.value, draw)
        each = elements.at(draw, counter)
        value = _on_data_scale(trace[reads[0]], each, elements.at(variate, counter), reads[0].cell)
        limits = _limits(piece, normalisers, draw)
        if not body or not value or None in limits:
            return None
        if limits:
            inside = " && ".join(f"({limit})" for limit in limits)
            stop = statements(f"if ({inside}) break; {draw} = not_a_number();")
            body = (loop(scope.fresh("attempt"), s.Literal(str(_MAX_TRIES)), body + stop),)
        write: s.Node = s.Assign(s.Index(self.name, reads[0].at), "=", self.named(value))
        write = substitute(write, {INNER.name: counter})
        if is_vector:
            write = loop(counter, kind.sizes[0], [write])
        match body:
            case [s.Assign(_, "=", drawn)]:
                return s.Declare(kind, draw.name, drawn), write
        return s.Declare(kind, draw.name), *body, write


def _limits(piece: Piece, normalisers: list[Piece], draw: s.Name) -> list[s.Node | None]:
    """The conditions that a draw must meet; None for a normaliser that shows none."""
    term = piece.term
    limits: list[s.Node | None] = []
    if cut := term.truncation:
        limits += [binary(draw, op, x) for op, x in ((">=", cut.low), ("<=", cut.high)) if x]
    for other in normalisers:
        is_subtracted = replace(other.term, sign=-other.term.sign).is_unscaled
        readable = is_subtracted and variate_of(term.value)
        limits.append(_inside(term.value, other.term.value, draw) if readable else None)
    return limits


def _inside(density: s.Node, normaliser: s.Node, draw: s.Name) -> s.Node | None:
    """The condition that a draw meets, if `normaliser` is its log probability under the density."""

    def limit(node: s.Node, suffix: str) -> s.Node | None:
        assert isinstance(density, s.Call)
        same = isinstance(node, s.Call) and node.arguments[1:] == density.arguments[1:]
        return (
            variate_of(node)
            if same and family_of(node) == (family_of(density)[0], suffix)
            else None
        )

    if low := limit(normaliser, "lccdf"):
        return binary(draw, ">", low)
    if high := limit(normaliser, "lcdf"):
        return binary(draw, "<=", high)
    if isinstance(normaliser, s.Call) and normaliser.function == "log_diff_exp":
        high, low = (limit(bare(x), "lcdf") for x in normaliser.arguments)
        if high and low:
            return expression("x > low && x <= high", x=draw, low=low, high=high)
    return None


def _on_data_scale(form: s.Node, draw: s.Node, variate: s.Node, observed: s.Node) -> s.Node | None:
    """The response at which the variate would be `draw`."""
    if is_known(form):
        return inverse(form, draw)
    # A residual from a recursion cannot be written out, but it moves in step with the response.
    if is_known(step := slope(form)) and not varies(step) and VALUE.name in s.names(form):
        change = binary(draw, "-", variate)
        return binary(observed, "+", change if step == ONE else binary(change, "/", step))
    return None
