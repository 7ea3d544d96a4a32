"""A methods paragraph that says what was run and nothing else, with its references."""

from collections.abc import Iterator

from heldout.report import points
from heldout.report.checks import Check
from heldout.report.text import counted, integer, listing, named, small
from heldout.report.view import RunView
from heldout.results.comparison import EXACT, MIXED, PSIS, PSIS_AND_REFITS

REFERENCES = {
    "Akaike 1974": "Akaike, H. (1974). A new look at the statistical model identification. "
    "IEEE Transactions on Automatic Control 19(6), 716–723.",
    "Carpenter et al. 2017": "Carpenter, B., Gelman, A., Hoffman, M. D., et al. (2017). Stan: a "
    "probabilistic programming language. Journal of Statistical Software 76(1), 1–32.",
    "Gneiting and Raftery 2007": "Gneiting, T. and Raftery, A. E. (2007). Strictly proper scoring "
    "rules, prediction, and estimation. Journal of the American Statistical Association 102(477), "
    "359–378.",
    "Hoffman and Gelman 2014": "Hoffman, M. D. and Gelman, A. (2014). The No-U-Turn sampler: "
    "adaptively setting path lengths in Hamiltonian Monte Carlo. Journal of Machine Learning "
    "Research 15, 1593–1623.",
    "Kong et al. 2003": "Kong, A., McCullagh, P., Meng, X.-L., Nicolae, D. and Tan, Z. (2003). A "
    "theory of statistical models for Monte Carlo integration. Journal of the Royal Statistical "
    "Society B 65(3), 585–604.",
    "Meng and Wong 1996": "Meng, X.-L. and Wong, W. H. (1996). Simulating ratios of normalizing "
    "constants via a simple identity: a theoretical exploration. Statistica Sinica 6(4), 831–860.",
    "Mira et al. 2013": "Mira, A., Solgi, R. and Imparato, D. (2013). Zero variance Markov chain "
    "Monte Carlo for Bayesian estimators. Statistics and Computing 23(5), 653–662.",
    "Schwarz 1978": "Schwarz, G. (1978). Estimating the dimension of a model. The Annals of "
    "Statistics 6(2), 461–464.",
    "Vehtari et al. 2016": "Vehtari, A., Mononen, T., Tolvanen, V., Sivula, T. and Winther, O. "
    "(2016). Bayesian leave-one-out cross-validation approximations for Gaussian latent variable "
    "models. Journal of Machine Learning Research 17(103), 1–38.",
    "Vehtari et al. 2017": "Vehtari, A., Gelman, A. and Gabry, J. (2017). Practical Bayesian model "
    "evaluation using leave-one-out cross-validation and WAIC. Statistics and Computing 27(5), "
    "1413–1432.",
    "Vehtari et al. 2024": "Vehtari, A., Simpson, D., Gelman, A., Yao, Y. and Gabry, J. (2024). "
    "Pareto smoothed importance sampling. Journal of Machine Learning Research 25(72), 1–58.",
    "Watanabe 2010": "Watanabe, S. (2010). Asymptotic equivalence of Bayes cross validation and "
    "widely applicable information criterion in singular learning theory. Journal of Machine "
    "Learning Research 11, 3571–3594.",
    "Yao et al. 2018": "Yao, Y., Vehtari, A., Simpson, D. and Gelman, A. (2018). Using stacking to "
    "average Bayesian predictive distributions (with discussion). Bayesian Analysis 13(3), "
    "917–1007.",
}
_PSIS = "Pareto smoothed importance sampling (PSIS; Vehtari et al. 2024)"
_HOW = {
    EXACT: "every fold was refitted",
    PSIS_AND_REFITS: f"we used {_PSIS} where it was judged reliable, and refitted elsewhere",
    PSIS: f"the held-out posteriors were approximated by {_PSIS}, with no refits",
}


def paragraph(results: RunView, found: list[Check]) -> str:
    admissions = [check.admission for check in found if check.admission]
    admissions += filter(None, [results.run.partial])
    return " ".join([*_fits(results), *_estimator(results), *_comparison(results), *admissions])


def references(text: str) -> list[str]:
    return [entry for citation, entry in REFERENCES.items() if citation in text]


def _range(values: list[int]) -> str:
    return " to ".join(map(integer, sorted({min(values), max(values)})))


def _fits(results: RunView) -> Iterator[str]:
    fits = [record.fit for record in results.records.values()]
    versions = {name.lower(): version for name, version in results.run.versions.items()}
    software = " ".join(filter(None, ["heldout", versions.get("heldout")]))
    stan = f"CmdStan {versions['cmdstan']}; " if "cmdstan" in versions else ""
    yield (
        f"We fitted {counted(len(fits), 'model')} in Stan ({stan}Carpenter et al. 2017), with "
        f"{_range([fit.draws for fit in fits])} posterior draws"
        f"{' each' if len(fits) > 1 else ''} from {_range([fit.chains for fit in fits])} "
        f"chain{'s' if any(fit.chains > 1 for fit in fits) else ''}."
    )
    yield (
        f"Using {software}, we estimated the expected log predictive density (elpd; Vehtari et "
        f"al. 2017) over {counted(results.n, results.unit)} by {results.scheme.title}, "
        f"{results.task.description}."
    )
    if derived := [name for name, record in results.records.items() if record.derived]:
        yield (
            f"For {results.whom(derived)}, the pointwise log likelihood was derived from the "
            "program's model block."
        )
    if (record := results.records[results.models[0]]).filtered_rows:
        left_out = counted(record.filtered_rows, "row")
        yield f"We kept the rows with {record.filter}, which left out {left_out}."
    for name, record in results.records.items():
        if (length := record.fit.length) > 1:
            whose = f"The chains of {named(name)}"
            yield f"{whose} were run on to {length} times their length, and thinned."
    if results.dropped_rows:
        yield f"We left out {counted(len(results.dropped_rows), 'row')} with missing values."
    if moved := [name for name, r in results.records.items() if r.jacobian is not None]:
        yield (
            f"For {results.whom(moved)}, a log Jacobian put the densities on the scale of "
            f"{results.records[moved[0]].outcome}."
        )


def _estimator(results: RunView) -> Iterator[str]:
    if not results.criteria["n_refit"].sum():
        yield f"The held-out posteriors were approximated by {_PSIS}; no model was refitted."
        return
    if not results.method.refits:
        yield f"The held-out posteriors were approximated by {_PSIS}; refits had not finished."
        return
    if results.method is EXACT:
        yield "Every fold was refitted."
    elif results.method is MIXED:
        for method, how in _HOW.items():
            if names := [name for name, r in results.records.items() if r.method == method.name]:
                yield f"For {results.whom(names)}, {how}."
    else:
        yield (
            f"We used {_PSIS} where both its Pareto k and its likely bias were small, and refitted "
            f"elsewhere ({integer(results.criteria['n_refit'].sum())} of "
            f"{counted(results.criteria['n'].sum(), 'pointwise value')})."
        )
    summaries = [record.refits for record in results.records.values() if record.refits]
    reweighted = [summary for summary in summaries if summary.bias]
    if any(summary.extra_full_draws for summary in reweighted):
        yield "PSIS used further draws of the full posterior, beside those of the full fit."
    yield from _refits(results)
    yield from _densities(results)
    if len(errors := results.criteria["mcse_exact"].dropna()):
        yield (
            "The Monte Carlo standard error of a total, computed from the influence of each draw "
            f"and allowing for autocorrelation, was {small(errors.max())}"
            f"{' at most' if len(errors) > 1 else ''}."
        )
        if reweighted:
            yield "It includes the likely bias of PSIS."


def _refits(results: RunView) -> Iterator[str]:
    weighted = [name for name, record in results.records.items() if record.weights]
    divided = "dividing out the likelihood of the held-out data"
    zeroed = "giving the held-out data zero weight in its likelihood"
    if weighted and weighted != results.models:
        divided += f" (for {results.whom(weighted)}, by {zeroed})"
    yield (
        "Each refit's posterior was obtained from the model's Stan program by "
        f"{zeroed if weighted == results.models else divided}; priors and transformed data stayed "
        "as in the full fit. It was sampled with the No-U-Turn sampler (Hoffman and Gelman 2014), "
        "starting from draws of the full fit, with a metric estimated from such draws and their "
        "gradients. A run that failed its diagnostics was repeated with more tuning, up to a whole "
        "warm-up."
    )
    if any(r.refits and r.refits.cold_checks for r in results.records.values()):
        yield (
            "As a check, the most influential folds, and any with signs of a second mode, were "
            "also run from dispersed starting values."
        )


def _densities(results: RunView) -> Iterator[str]:
    by_row = results.scheme.interleaved
    if by_row:
        yield f"Each held-out {results.unit} was scored on its own, given the training folds."
    refits = [record.refits for record in results.records.values() if record.refits]
    total = sum(len(points.refitted(results, name)) for name in results.models)
    plain = sum(summary.unbridged for summary in refits)
    if integrated := sum(summary.integrated for summary in refits):
        total -= integrated
        yield (
            f"For {counted(integrated, results.unit)}, the effects that no other {results.unit} "
            "shares were integrated out (Vehtari et al. 2016) by importance sampling, and the "
            "predictive densities were estimated jointly from the pooled draws of their refits "
            "(Kong et al. 2003)."
        )
    mean = "as the mean likelihood over the refit's draws"
    bridge = (
        "as ratios of normalising constants, by bridge sampling (Meng and Wong 1996) between "
        f"posteriors with and without {f'the {results.unit}' if by_row else 'the data scored'}"
    )
    if any(summary.intermediate for summary in refits):
        bridge += ", through intermediate posteriors where the two overlapped little"
    if total and plain in (0, total):
        which = "the other refits" if integrated else "refits"
        yield f"For {which}, predictive densities were estimated {mean if plain else bridge}."
    elif total:
        why = ", where that mean had a small effective sample size," if by_row else ""
        yield (
            f"Of {integer(total)} held-out predictive densities, we estimated {integer(plain)} "
            f"{mean}, and {integer(total - plain)}{why} {bridge}."
        )
    if any(summary.controlled for summary in refits):
        yield "Control variates from the gradients reduced Monte Carlo error (Mira et al. 2013)."
    if any(summary.unsmoothed for summary in refits):
        yield "Where they could follow the importance ratios' tails, they replaced the smoothing."


def _comparison(results: RunView) -> Iterator[str]:
    if len(results.ranked) > 1:
        yield (
            "Models were compared by their paired differences in pointwise elpd, and a difference "
            "was taken to count when it exceeded twice its standard error."
        )
        if results.main["weight"].notna().any():
            also = " and by pseudo-BMA+" * bool(results.main["pseudo_bma"].count())
            yield f"Model weights were found by stacking{also} (Yao et al. 2018)."
    if results.task.lags is not None:
        yield f"Standard errors allow for correlation between neighbouring {results.unit}s."
    others = {
        "elpd_waic": "WAIC (Watanabe 2010)",
        "aic": "AIC (Akaike 1974)",
        "bic": "BIC (Schwarz 1978)",
        "crps_cv": "the held-out CRPS (Gneiting and Raftery 2007)",
    }
    if results.method is EXACT:
        others = {"elpd_psis": f"the elpd by {_PSIS}", **others}
    if given := [name for column, name in others.items() if results.criteria[column].notna().any()]:
        yield f"For reference we also computed {listing(given)}."
