"""Which data the model block gives a distribution."""

from dataclasses import dataclass

from heldout.language import syntax as s
from heldout.language.flow import CDF_SUFFIXES, assigned, is_density, root, terms
from heldout.language.likelihood.accumulators import without_accumulators
from heldout.language.likelihood.families import variate_of
from heldout.language.likelihood.increments import Flattener, Increment, Site, sites
from heldout.language.likelihood.sources import Sources, variates


@dataclass(frozen=True)
class ResponseCandidate:
    name: str  # of data, or of transformed data that is built from several arrays
    origin: s.Origin  # the first statement that reads it
    is_variate: bool  # of a distribution; otherwise a hand-written term merely reads it


def find_candidates(program: s.Program) -> list[ResponseCandidate]:
    """Arrays that have a distribution; failing those, numbers that do; failing those, any read."""
    flattener = Flattener(program)
    body = without_accumulators(flattener.model, flattener.scope)
    sources = Sources(program, flattener, body)
    added = [(site, x) for site in sites(body) if isinstance(x := site.statement, Increment)]
    feeding = sources.dependencies.of(*(term for _, term in added))
    found: dict[str, ResponseCandidate] = {}
    rows: set[int] = set()

    def note(names: set[str], site: Site, is_variate: bool) -> None:
        for name in sorted(names):
            assert site.statement.origin
            found.setdefault(name, ResponseCandidate(name, site.statement.origin, is_variate))

    for site in sites(body):
        node = site.statement
        if isinstance(node, Increment):
            parts = [part for sign, part in terms(node.value) if sign * node.sign > 0]
        else:
            parts = [node] if node.origin and assigned(node) & feeding else []
        if not sources.has_parameters(node, *site.heads) and isinstance(node, Increment):
            continue  # such as a prior of what has since become data
        for variate in variates(program.functions, *parts):
            note(carried := sources.carried(variate), site, True)
            rows |= set(map(id, site.loops)) if sources.arrays(carried) else set()
    for site, term in added:  # censored values that are kept in an array of their own
        for sign, part in terms(term.value) if rows.isdisjoint(map(id, site.loops)) else ():
            if (
                isinstance(part, s.Call)
                and part.function.endswith(CDF_SUFFIXES)
                and sign == term.sign
            ):
                note(sources.arrays(sources.carried(part.arguments[0])), site, True)
    if not found:  # an array that the data only steer, as they do a table of counts
        for site, term in added:
            for variate in variates(program.functions, term.value):
                built = sources.arrays(sources.derived.keys() & {root(variate)})
                if sources.arrays(sources.in_data.of(variate) & sources.data.keys()):
                    note(built, site, True)
    if not found:
        for site, term in added:
            for _, part in terms(term.value):
                # `1 ~ bernoulli(p)` is a way to write the term `log(p)`.
                if not is_density(part) or not s.names(variate_of(part) or part):
                    read = sources.dependencies.of(part, *site.heads) & sources.data.keys()
                    note(sources.arrays(read), site, False)
    return [x for x in found.values() if sources.arrays({x.name})] or list(found.values())
