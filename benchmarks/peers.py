"""What a user would do without heldout. Each runs as its own process, so that it can be timed.

`peers.py loop|tuned|reloo FOLDER ROW...` reads peer.json, which `write_task` leaves in FOLDER.
"""

import json
import logging
import sys
from pathlib import Path
from typing import Any

import numpy as np

TUNED = {"chains": 1, "iter_warmup": 200, "iter_sampling": 500}


def write_task(folder: Path, model: Any) -> tuple[str, int]:
    """The usual second program, which fits some rows and scores others; and the number of rows."""
    from dataclasses import replace

    from heldout.language import syntax
    from heldout.language.flow import needed_for
    from heldout.language.parser import parse_program

    program = parse_program(model.plan.user_program)
    per_row = [d for d in program.data if d.type.shape[:1] == (syntax.Name("N"),)]
    twinned = {"N", *(d.name for d in per_row)}

    def new(node: syntax.Node) -> syntax.Node:
        if isinstance(node, syntax.Name | syntax.Declare) and node.name in twinned:
            node = replace(node, name=f"{node.name}_new")
        return syntax.map_children(node, new)

    body = needed_for(program.generated_quantities, ["log_lik"])
    saved = syntax.declarations(body)["log_lik"]
    scoring = (saved, syntax.Block(tuple(node for node in body if node is not saved)))
    data = (*program.data, *(new(d) for d in program.data if d.name in twinned))
    text = str(replace(program, data=data, generated_quantities=tuple(map(new, scoring))))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "peer.stan").write_text(text)
    (folder / "peer.json").write_text(
        json.dumps({"data": model.data, "per_row": [d.name for d in per_row]})
    )
    return text, model.data["N"]


def split(task: dict, train: list[int], test: list[int]) -> dict:
    data = task["data"] | {"N": len(train), "N_new": len(test)}
    for name in task["per_row"]:
        values = np.array(task["data"][name])
        data |= {name: values[train], f"{name}_new": values[test]}
    return data


def reloo(model: Any, task: dict) -> float:
    import xarray as xr
    from arviz_stats import loo, reloo
    from arviz_stats.loo import SamplingWrapper

    rows = list(range(task["data"]["N"]))

    class Wrapper(SamplingWrapper):
        def sel_observations(self, index: Any) -> tuple[dict, int]:
            row = int(np.ravel(index)[0])
            return split(task, rows[:row] + rows[row + 1 :], [row]), row

        def sample(self, data: dict) -> Any:
            return model.sample(data, seed=1, show_progress=False)

        def get_inference_data(self, fit: Any) -> xr.DataTree:
            draws = fit.draws_xr()
            groups = {"posterior": draws.drop_vars("log_lik"), "log_likelihood": draws[["log_lik"]]}
            return xr.DataTree.from_dict(groups)

        def log_likelihood__i(self, row: int, tree: xr.DataTree) -> xr.DataArray:
            return tree["log_likelihood"]["log_lik"].squeeze(drop=True)

    wrapper = Wrapper(model)
    wrapper.idata_orig = wrapper.get_inference_data(wrapper.sample(split(task, rows, rows)))
    first = loo(wrapper.idata_orig, pointwise=True)
    return float(reloo(wrapper, loo_orig=first, k_threshold=0.7).elpd)


def main(kind: str, folder: str, *chosen: str) -> None:
    import cmdstanpy

    cmdstanpy.utils.get_logger().setLevel(logging.ERROR)
    task = json.loads(Path(folder, "peer.json").read_text())
    built = Path(folder, "peer")
    model = (
        cmdstanpy.CmdStanModel(exe_file=built)
        if built.exists()
        else cmdstanpy.CmdStanModel(built.with_suffix(".stan"))
    )
    scores = [reloo(model, task)] if kind == "reloo" else []
    for row in map(int, chosen):
        train = [other for other in range(task["data"]["N"]) if other != row]
        settings = TUNED if kind == "tuned" else {}
        fit = model.sample(split(task, train, [row]), seed=row + 1, show_progress=False, **settings)
        log_lik = fit.stan_variable("log_lik").ravel()
        scores.append(float(np.logaddexp.reduce(log_lik) - np.log(len(log_lik))))
    Path(folder, "scores.json").write_text(json.dumps(scores))


if __name__ == "__main__":
    main(*sys.argv[1:])
