"""What a program's text alone shows about its likelihood."""

from functools import cached_property

from heldout.language import syntax as s
from heldout.language.flow import (
    CDF_SUFFIXES,
    Dependencies,
    assigned,
    calls_rng,
    is_density,
    log_lik_statements,
    root,
    simple_statements,
    terms,
    with_functions,
)
from heldout.language.fold_program import outputs
from heldout.language.freezing import freeze_summaries
from heldout.language.roles import Roles

_SOLVERS = ("ode_", "integrate_", "dae", "solve_", "algebra_solver", "laplace_marginal")
_CDF_LIKE = {"Phi", "Phi_approx", "erf", "erfc", "gamma_p", "gamma_q", "inc_beta", "log1m_exp"}


class Reading:
    def __init__(self, program: s.Program, roles: Roles) -> None:
        self.original, self.roles = program, roles
        self.program = frozen = freeze_summaries(program, roles)
        self.response = set(roles.response)
        self.parameters = s.declarations(program.parameters)
        self.statements = log_lik_statements(frozen, roles.log_lik)
        self.model = frozen.transformed_parameters + frozen.model
        self.in_log_lik = Dependencies(frozen.transformed_data, self.statements)
        self.in_model = Dependencies(frozen.transformed_data, self.model)
        self.own = {node.name for node in program.functions if isinstance(node, s.Function)}
        self.log_lik_reads = self.in_log_lik.of(s.Name(roles.log_lik))

    @property
    def has_summaries(self) -> bool:
        return self.program is not self.original

    @property
    def is_random(self) -> bool:
        return calls_rng(*self.statements)

    @cached_property
    def likelihood(self) -> list[s.Node]:
        """The model's statements and terms that add something of the response to the target."""
        found: list[s.Node] = []
        for node, control in simple_statements(self.model):
            parts: list[s.Node] = []
            if isinstance(node, s.Assign) and node.left == s.Name("target"):
                parts = [term for _, term in terms(node.value)]
            elif isinstance(node, s.Tilde) or any(
                call.function.endswith("_lp") for call in s.calls(node)
            ):
                parts = [node]
            found += [p for p in parts if self.in_model.of(p, *control) & self.response]
        return found

    def is_builtin_density(self, node: s.Node) -> bool:
        """A built-in density of the response itself."""
        if isinstance(node, s.Tilde):
            name, variate = node.distribution.function, node.variate
        elif isinstance(node, s.Call) and is_density(node):
            name, variate = node.function.rpartition("_")[0], node.arguments[0]
        else:
            return False
        return root(variate) in self.response and not {f"{name}_lpdf", f"{name}_lpmf"} & self.own

    @property
    def log_lik_is_one_density(self) -> bool:
        """Whether each entry is set to a built-in density, whose arguments read no response."""
        writes = [
            node
            for node, _ in simple_statements(self.statements)
            if self.roles.log_lik in assigned(node) and getattr(node, "value", None)
        ]
        match writes:
            case [s.Assign(_, "=", s.Call(_, (_, *given)) as density)]:
                reads = self.in_log_lik.of(*given) & self.response
                return self.is_builtin_density(density) and not reads
        return False

    @property
    def log_lik_is_bernoulli(self) -> bool:
        densities = [call.function for call in s.calls(*self.statements) if is_density(call)]
        return self.log_lik_is_one_density and all(d.startswith("bernoulli") for d in densities)

    @cached_property
    def constants_should_match(self) -> bool:
        """Whether a term of the response alone, in the model but not in log_lik, is a fault.

        A kernel or a Jacobian may leave one. So does a forgotten offset, which the draws hide.
        """
        if self.likelihood and all(map(self.is_builtin_density, self.likelihood)):
            return True
        data = s.declarations(self.original.data)
        only_in_log_lik = (self.log_lik_reads & set(data)) - self.in_model.of(*self.model)
        kinds = [
            data[name].type for name in {*self.data_left_out, *only_in_log_lik} - self.response
        ]
        return any(kind.shape and kind.base != "int" for kind in kinds)

    @property
    def data_left_out(self) -> list[str]:
        """Arrays of data that the model's likelihood reads and log_lik does not."""
        arrays = {
            name for name, node in s.declarations(self.original.data).items() if node.type.shape
        }
        unread = self.in_model.of(*self.likelihood) - self.log_lik_reads - {self.roles.weights}
        return sorted(unread & arrays)

    @property
    def integrated_out(self) -> list[str]:
        """Latent parameters that the model's likelihood reads and log_lik does not."""
        unread = self.in_model.of(*self.likelihood) - self.log_lik_reads
        return sorted(n for n in unread & set(self.parameters) if self.parameters[n].type.shape)

    @property
    def replicates_read(self) -> set[str]:
        if not (name := self.roles.predictive):
            return set()
        return Dependencies(log_lik_statements(self.program, name)).of(s.Name(name))

    @property
    def bounded_by_response(self) -> list[str]:
        """Parameters whose declared bounds come from the response."""
        sources = Dependencies(self.original.transformed_data, self.original.transformed_parameters)
        found = []
        declared = s.declarations(self.original.parameters + self.original.transformed_parameters)
        for name, node in declared.items():
            read = sources.of(*(bound for bound in (node.type.lower, node.type.upper) if bound))
            if name not in self.parameters and (node.type.lower or node.type.upper):
                read = sources.of(s.Name(name)) if self._is_residual(name) else read
            if read & self.response and self.roles.weights not in read:
                found.append(name)
        return found

    def _is_residual(self, name: str) -> bool:
        """A transformed parameter such as `y - shift`, whose bound is a bound on `shift`."""
        writes = [
            n
            for n, _ in simple_statements(self.program.transformed_parameters)
            if name in assigned(n)
        ]
        parts = [t for n in writes if (value := getattr(n, "value", None)) for t in terms(value)]
        subtracts = any(sign < 0 for sign, _ in parts)
        return subtracts and any(root(term) in self.response for _, term in parts)

    @property
    def truncations(self) -> list[s.Range]:
        return [n.truncation for n in self.likelihood if isinstance(n, s.Tilde) and n.truncation]

    @property
    def truncated_by(self) -> list[str]:
        return sorted(self.in_model.of(*self.truncations) & set(self.parameters))

    def _calls(self, *nodes: s.Node) -> set[str]:
        return {call.function for call in s.calls(*with_functions(self.program, *nodes))}

    def has_cdf(self, *nodes: s.Node) -> bool:
        return any(f.endswith(CDF_SUFFIXES) or f in _CDF_LIKE for f in self._calls(*nodes))

    @cached_property
    def has_solver(self) -> bool:
        """A solver's answer differs, within its tolerance, with and without gradients."""
        return any(name.startswith(_SOLVERS) for name in self._calls(*self.statements))

    @property
    def is_diffusion(self) -> bool:
        return "wiener_lpdf" in map(s.normalised_name, self._calls(*self.statements))

    @property
    def is_mixture(self) -> bool:
        return bool({"log_mix", "log_sum_exp"} & self._calls(*self.statements))

    @property
    def log_lik_has_cdf(self) -> bool:
        return self.has_cdf(*self.statements)

    @property
    def has_tail_at_response(self) -> bool:
        """Whether log_lik may take a CDF at the response, and not only at a fixed limit."""
        return any(
            self.has_cdf(s.Call(call.function, ()))
            and self.in_log_lik.of(*call.arguments[: None if call.function in self.own else 1])
            & self.response
            for call in s.calls(*self.statements)
        )

    @property
    def has_interval_at_response(self) -> bool:
        """Whether log_lik takes the probability between the response and another limit."""
        for call in s.calls(*self.statements):
            tails = [x for x in call.arguments if isinstance(x, s.Call) and self.has_cdf(x)]
            ends = [root(tail.arguments[0]) in self.response for tail in tails]
            if call.function == "log_diff_exp" and sorted(ends) == [False, True]:
                return True
        return False

    @property
    def can_rule_out(self) -> bool:
        """Whether the likelihood has code that can declare a response impossible."""
        guards = [
            n
            for n, control in simple_statements(self.model)
            if self.in_model.of(*control) & self.response
        ]
        used = self._calls(*self.statements, *self.likelihood, *guards)
        return bool({"reject", "negative_infinity"} & used)

    @property
    def may_skip_values(self) -> bool:
        """Whether a derived entry may get no term, as under `if (y[n] != -1)` for a missing one."""
        return self.roles.other_terms in outputs(self.original) and any(
            self.roles.log_lik in assigned(node) and self.in_log_lik.of(*control) & self.response
            for node, control in simple_statements(self.statements)
        )

    @property
    def is_ordinal(self) -> bool:
        """Whether the order of the response's categories matters."""
        used = self._calls(*self.statements)
        return any(name.startswith(("ordered_logistic", "ordered_probit")) for name in used) or any(
            node.type.base == "ordered" and name in self.log_lik_reads and not self.is_mixture
            for name, node in self.parameters.items()
        )

    @cached_property
    def has_density_for_integers(self) -> bool:
        densities = [c for c in s.calls(*self.statements) if c.function.endswith("_lpdf")]
        return any(root(call.arguments[0]) in self.response for call in densities)

    @property
    def numbers(self) -> set[float]:
        """The numbers written where the likelihood is: a support may end at one."""
        bounds = [s.declarations(self.original.data)[name].type for name in self.response]
        nodes = with_functions(
            self.program,
            *self.statements,
            *self.likelihood,
            *bounds,
            *self.program.transformed_data,
        )
        texts = {
            n.text for n in s.walk(*nodes) if isinstance(n, s.Literal) and n.text[-1] not in '"i'
        }
        return {sign * float(text) for text in texts for sign in (1, -1)}

    @property
    def limit_data(self) -> set[str]:
        """The data at which a support may end."""
        bounds = [s.declarations(self.original.data)[name].type for name in self.response]
        read = self.log_lik_reads | self.in_model.of(*self.likelihood) | s.names(*bounds)
        return (read & set(s.declarations(self.original.data))) - self.response
