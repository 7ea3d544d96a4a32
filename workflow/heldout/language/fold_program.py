"""Derive the one program that serves every fold from the user's own.

p(θ | y₋ᵢ) ∝ p(θ | y) / p(yᵢ | θ), so the fold program is the user's with w·log_lik[i] taken from
the target. Entries are numbered as in Stan's CSV (first index fastest), and a fold names them as
spans of one ordering of them, so that its own data stay small however much it holds out.
"""

from collections.abc import Mapping
from dataclasses import replace

from heldout.language import syntax as s
from heldout.language.flow import needed_for
from heldout.language.freezing import freeze_summaries
from heldout.language.narrowing import narrow
from heldout.language.parser import parse_statements
from heldout.language.roles import Roles


def free_prefix(text: str) -> str:
    prefix = "heldout_"
    while prefix in text:
        prefix = f"{prefix[:-1]}x_"
    return prefix


def outputs(program: s.Program) -> dict[str, s.Declare]:
    return s.declarations(program.transformed_parameters + program.generated_quantities)


# `@` stands for the prefix. `span` holds four half-open spans, counted from 0: the entries that
# are out; those of them that are out only by `weight`; those to report; the replicates to report.
_DATA = """
int @with_model; int @with_constants; int @divide; real @weight; array[8] int @span;
int @entries; array[@entries] int @order;
int @values; array[@values] int @value_order;
"""
_HELD_OUT = """
int @n_held = @span[2] - @span[1];
array[@n_held] int @held = @order[(@span[1] + 1) : @span[2]];
vector[@n_held] @w = rep_vector(1, @n_held);
for (@i in (@span[3] + 1) : @span[4]) @w[@i - @span[1]] = @weight;
array[@span[6] - @span[5]] int @shown = @order[(@span[5] + 1) : @span[6]];
array[@span[8] - @span[7]] int @drawn = @value_order[(@span[7] + 1) : @span[8]];
"""
_ROWS = """
array[$size] int @$set_rows_has = rep_array(0, $size);
for (@e in @$set) { @$set_rows_has[(@e - 1) % ($size) + 1] = 1; }
array[sum(@$set_rows_has)] int @$set_rows;
{
  int @k = 0;
  for (@i in 1 : $size) { if (@$set_rows_has[@i]) { @k += 1; @$set_rows[@k] = @i; } }
}
"""


class _Deriver:
    def __init__(self, program: s.Program, roles: Roles, densities: Mapping[str, str]) -> None:
        self.roles, self.densities = roles, densities
        self.program = freeze_summaries(program, roles)
        self.outputs = outputs(self.program)
        self.transformed_stay = _cannot_be_local(self.program.transformed_parameters)

    def code(self, text: str, **fields: object) -> s.Body:
        for key, value in fields.items():
            text = text.replace(f"${key}", str(value))
        return parse_statements(text.replace("@", self.roles.prefix))

    def name(self, name: str) -> s.Name:
        return s.Name(self.roles.prefix + name)

    def rows(self, entry_set: str, variable: str) -> s.Body:
        return self.code(_ROWS, set=entry_set, size=f"({self.outputs[variable].type.shape[0]})")

    def entry(self, variable: str, number: str) -> str:
        """The element of `variable` that has this number."""
        rest, indices = f"({number} - 1)", []
        for size in self.outputs[variable].type.shape:
            indices.append(f"{rest} % ({size}) + 1")
            rest = f"({rest} %/% ({size}))"
        return f"{variable}[{', '.join(indices)}]"

    def compute(self, variable: str, entry_set: str, with_transformed: bool) -> s.Body:
        """Local statements that fill a set of entries of `variable`."""
        program = self.program
        known = program.data + program.transformed_data + program.parameters
        body = program.generated_quantities
        if with_transformed and not self.transformed_stay:
            body = program.transformed_parameters + body
        else:
            known += program.transformed_parameters
        types = {name: node.type for name, node in s.declarations(known).items()}
        rows = f"{self.roles.prefix}{entry_set}_rows"
        return narrow(needed_for(body, [variable]), variable, types, rows)

    def data_blocks(self) -> tuple[s.Body, s.Body]:
        # The full fit has checked the data's bounds; the audit steps beyond them.
        data, derived = _unconstrained(self.program.data), self.code(_HELD_OUT)
        if weights := self.roles.weights:
            given = self.roles.given_weights
            data = tuple(
                replace(d, name=given) if isinstance(d, s.Declare) and d.name == weights else d
                for d in data
            )
            kind = s.declarations(data)[given].type
            derived += self.code(
                f"{kind} {weights} = {given};"
                f"if (!@divide) for (@k in 1 : @n_held) {weights}[@held[@k]] = "
                + ("@w[@k] < 1;" if kind.base == "int" else "1 - @w[@k];")
            )
        derived += _unconstrained(self.program.transformed_data)
        derived += self.rows("held", self.roles.log_lik) + self.rows("shown", self.roles.log_lik)
        if self.roles.predictive:
            derived += self.rows("drawn", self.roles.predictive)
        return data + self.code(_DATA), derived

    def model(self, divides: bool) -> s.Body:
        body: list[s.Node] = []
        if not self.transformed_stay:
            body += _unconstrained(self.program.transformed_parameters)
            for declared in s.declarations(self.program.transformed_parameters).values():
                body += self.bound_checks(declared)
        body.append(s.If(self.name("with_model"), self.with_constants(self.program.model)))
        if divides:
            term = self.entry(self.roles.log_lik, "@held[@k]")
            division = self.code(f"for (@k in 1 : @n_held) target += -@w[@k] * {term};")
            needed = s.Binary(self.name("divide"), "&&", self.name("n_held"))
            body.append(s.If(needed, self.compute(self.roles.log_lik, "held", False) + division))
        return tuple(body)

    def bound_checks(self, declared: s.Declare) -> s.Body:
        """A transformed parameter's bounds reject draws, and a local variable has none."""
        checks = ""
        counters = [f"@i{depth}" for depth in range(len(declared.type.shape))]
        loops = "".join(
            f"for ({i} in 1 : {n}) " for i, n in zip(counters, declared.type.shape, strict=True)
        )
        element = declared.name + f"[{', '.join(counters)}]" * bool(counters)
        for bound, holds in ((declared.type.lower, ">="), (declared.type.upper, "<=")):
            if bound:
                reject = f'reject("{declared.name} is out of bounds");'
                checks += f"{loops}if (!({element} {holds} {bound})) {reject}"
        return self.code(checks)

    def with_constants(self, body: s.Body) -> s.Body:
        """On request, add the constants that `~` drops, so that targets can be compared."""
        asked = self.name("with_constants")
        parameters = s.declarations(self.program.parameters)

        def change(node: s.Node) -> s.Body:
            if isinstance(node, s.Tilde) and not s.names(node.variate) <= set(parameters):
                density = s.unnormalised_name(self.densities[node.distribution.function])
                call = s.Call(density, (node.variate, *node.distribution.arguments))
                dropped = s.Assign(s.Name("target"), "+=", s.Binary(_normalised(call), "-", call))
                return node, s.If(asked, (dropped,))
            if isinstance(node, s.Assign) and _normalised(node) != node:
                return (s.If(asked, (_normalised(node),), (node,)),)
            return (_normalised(node) if isinstance(node, s.Declare) else node,)

        return s.map_statements(body, change)

    def report(self, variable: str, entry_set: str, output: str) -> s.Body:
        element = self.entry(variable, f"@{entry_set}[@k]")
        copy = self.code(f"for (@k in 1 : size(@{entry_set})) @{output}[@k] = {element};")
        wanted = s.Call("size", (self.name(entry_set),))
        return (
            *self.code(f"vector[size(@{entry_set})] @{output};"),
            s.If(wanted, self.compute(variable, entry_set, True) + copy),
        )

    def other_terms(self) -> s.Body:
        """With the constants, one more output: the sum of what a derived log_lik leaves out."""
        name, program = self.roles.other_terms, self.program
        if name not in self.outputs:
            return ()
        local = () if self.transformed_stay else program.transformed_parameters
        body = needed_for(local + program.generated_quantities, [name])
        asked = s.If(self.name("with_constants"), body + self.code(f"@rest[1] = {name};"))
        return *self.code("vector[@with_constants] @rest;"), asked

    def audited(self, name: str) -> s.Body:
        """With the constants, the elements of a variable that only the audit reads."""
        if name not in self.outputs:
            return ()
        local = () if self.transformed_stay else self.program.transformed_parameters
        body = needed_for(local + self.program.generated_quantities, [name])
        size = " * ".join(f"({size})" for size in self.outputs[name].type.shape)
        copy = self.code(f"for (@k in 1 : {size}) {name}_shown[@k] = {self.entry(name, '@k')};")
        declared = self.code(f"vector[@with_constants * {size}] {name}_shown;")
        return *declared, s.If(self.name("with_constants"), body + copy)

    def derive(self, divides: bool) -> s.Program:
        data, transformed_data = self.data_blocks()
        generated = self.audited(self.roles.own_terms) + self.audited(self.roles.subtotals)
        generated += self.other_terms() + self.report(self.roles.log_lik, "shown", "log_lik")
        if self.roles.predictive:
            generated += self.report(self.roles.predictive, "drawn", "replicate")
        return replace(
            self.program,
            data=data,
            transformed_data=transformed_data,
            transformed_parameters=self.program.transformed_parameters * self.transformed_stay,
            model=self.model(divides),
            generated_quantities=generated,
        )


def _unconstrained(body: s.Body) -> s.Body:
    return tuple(
        replace(n, type=n.type.unconstrained()) if isinstance(n, s.Declare) else n for n in body
    )


def _normalised(node: s.Node) -> s.Node:
    if isinstance(node, s.Call):
        node = replace(node, function=s.normalised_name(node.function))
    elif isinstance(node, s.Name):  # a density that is passed to `reduce_sum`
        node = s.Name(s.normalised_name(node.name))
    return s.map_children(node, _normalised)


def adjusts_target(transformed: s.Body) -> bool:
    return any(
        isinstance(n, s.Assign) and n.left == s.Name("jacobian") for n in s.walk(*transformed)
    ) or any(call.function.endswith(("_lp", "_jacobian")) for call in s.calls(*transformed))


def _cannot_be_local(transformed: s.Body) -> bool:
    """Whether the block does what only transformed parameters may, or has intricate constraints."""
    kinds = [node.type for node in s.declarations(transformed).values()]
    return adjusts_target(transformed) or not all(map(_is_checked_by_element, kinds))


def _is_checked_by_element(kind: s.Type) -> bool:
    """Whether the type asks no more than that each element lie between two written numbers."""
    bounds = s.walk(*(bound for bound in (kind.lower, kind.upper) if bound))
    plain = kind.base == kind.unconstrained().base and not kind.members
    return plain and all(isinstance(node, s.Literal | s.Prefix) for node in bounds)


def derive_fold_program(
    program: s.Program, roles: Roles, distributions: list[str], divides: bool = True
) -> s.Program:
    """`distributions` are the built-in ones that the program uses, as `stanc --info` lists them."""
    own = [node.name for node in program.functions if isinstance(node, s.Function)]
    suffixed = map(s.normalised_name, distributions + own)
    densities = {name[:-5]: name for name in suffixed if name.endswith(("_lpdf", "_lpmf"))}
    return _Deriver(program, roles, densities).derive(divides)
