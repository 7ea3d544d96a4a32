"""Cross-validate a model in this process, on a `Bench`."""

from dataclasses import replace

import numpy as np

from heldout.audit.auditor import complete
from heldout.fit.estimates import estimate_from_fit
from heldout.refit.scoring import score_by_refits
from heldout.refit.tuning import refitter_for, tune


def audited(bench, program, columns, init="2", **keys):
    """`init` is a range, or JSON."""
    if init.startswith("{"):
        (bench.folder / "init.json").write_text(init)
        init = bench.folder / "init.json"
    sampled = bench.sample(bench.prepare(program, columns, **keys), init=init)
    if sampled.plan.roles.predictive:
        draws = complete(sampled.plan, sampled.data, sampled.draws, sampled.executable)
        sampled = replace(sampled, draws=draws)
    return bench.audit(sampled)


def scored(bench, model):
    store = bench.folder / "refits"
    store.mkdir()
    refitter = refitter_for(model, tune(model, bench.executable), bench.executable, store)
    return score_by_refits(model, estimate_from_fit(model), refitter, threads=1)


def assert_exact(scores, exact):
    elpd, mcse = np.array([(unit.elpd_exact, unit.mcse_exact) for unit in scores.units]).T
    assert (np.abs(elpd - exact) < 4 * mcse + 0.005).all(), (elpd - exact, mcse)
    assert abs(elpd.sum() - np.sum(exact)) < 4 * scores.mcse < 0.6
