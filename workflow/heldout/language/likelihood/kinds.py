"""The type of each Stan expression, without its sizes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from heldout.language import syntax as s


@dataclass(frozen=True)
class Kind:
    base: str
    dims: int = 0
    members: tuple["Kind", ...] = ()

    @property
    def rank(self) -> int:
        """How many indices lead to one number."""
        return self.dims + {"vector": 1, "row_vector": 1, "matrix": 2}.get(self.base, 0)

    @property
    def known(self) -> bool:
        return self.base in ("int", "real", "vector", "row_vector", "matrix")


INT, REAL, UNKNOWN = Kind("int"), Kind("real"), Kind("unknown")
VECTOR, ROW_VECTOR, MATRIX = Kind("vector"), Kind("row_vector"), Kind("matrix")

# Applied to each number of a container; those of several arguments repeat a lone number.
_ELEMENTWISE = """
Phi Phi_approx abs acos acosh asin asinh atan atan2 atanh bessel_first_kind bessel_second_kind beta
binary_log_loss cbrt ceil choose cos cosh digamma erf erfc exp exp2 expm1 falling_factorial fdim
floor fma fmax fmin fmod gamma_p gamma_q hypot inv inv_Phi inv_cloglog inv_erfc inv_logit inv_sqrt
inv_square lambert_w0 lambert_wm1 lbeta lchoose ldexp lgamma lmgamma lmultiply log log10 log1m
log1m_exp log1m_inv_logit log1p log1p_exp log2 log_diff_exp log_falling_factorial log_inv_logit
log_inv_logit_diff log_modified_bessel_first_kind log_rising_factorial logit
modified_bessel_first_kind modified_bessel_second_kind owens_t pow rising_factorial round sin sinh
sqrt square std_normal_log_qf std_normal_qf tan tanh tgamma to_int trigamma trunc
"""
ELEMENTWISE = frozenset(_ELEMENTWISE.split())
OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "elt_multiply": ".*",
    "elt_divide": "./",
}
_KEEP_INTEGERS = {"abs", "choose", "falling_factorial", "rising_factorial"}
_LIKE_FIRST = {"head", "tail", "segment", "reverse", "sort_asc", "sort_desc", "cumulative_sum"}
_LIKE_LAST = {"mdivide_left", "mdivide_left_spd", "mdivide_left_tri_low"}
_LIKE_FIRST |= {name.replace("left", "right") for name in _LIKE_LAST}
_FIXED = {
    name: kind
    for kind, names in {
        INT: """size rows cols num_elements rank int_step is_inf is_nan modulus logical_and
            logical_or logical_eq logical_neq logical_gt logical_gte logical_lt logical_lte
            logical_negation""",
        REAL: """mean sd variance norm1 norm2 dot_product dot_self distance squared_distance
            log_mix determinant log_determinant log_determinant_spd trace trace_quad_form
            trace_gen_quad_form pi e sqrt2 not_a_number positive_infinity negative_infinity
            machine_precision step inc_beta inv_inc_beta hmm_marginal integrate_1d target
            reduce_sum reduce_sum_static hypergeometric_1F0 hypergeometric_2F1 hypergeometric_3F2
            hypergeometric_pFq wiener_lcdf_unnorm wiener_lccdf_unnorm""",
        VECTOR: """to_vector rep_vector col sub_col diagonal softmax log_softmax rows_dot_product
            rows_dot_self csr_matrix_times_vector csr_extract_w eigenvalues_sym singular_values
            linspaced_vector one_hot_vector ones_vector zeros_vector uniform_simplex map_rect
            algebra_solver algebra_solver_newton solve_newton solve_newton_tol solve_powell
            solve_powell_tol""",
        ROW_VECTOR: """to_row_vector rep_row_vector row sub_row columns_dot_product
            columns_dot_self linspaced_row_vector one_hot_row_vector ones_row_vector
            zeros_row_vector""",
        MATRIX: """to_matrix rep_matrix block add_diag chol2inv cholesky_decompose crossprod
            tcrossprod diag_matrix diag_pre_multiply diag_post_multiply eigenvectors_sym
            generalized_inverse gp_dot_prod_cov gp_exp_quad_cov gp_exponential_cov gp_matern32_cov
            gp_matern52_cov gp_periodic_cov identity_matrix inverse inverse_spd matrix_exp
            matrix_exp_multiply scale_matrix_exp_multiply matrix_power quad_form_diag qr_Q qr_R
            qr_thin_Q qr_thin_R multiply_lower_tri_self_transpose symmetrize_from_lower_tri svd_U
            svd_V csr_to_dense_matrix hmm_hidden_state_prob""",
        Kind("int", 1): """dims sort_indices_asc sort_indices_desc linspaced_int_array
            one_hot_int_array ones_int_array zeros_int_array csr_extract_u csr_extract_v""",
        Kind("real", 1): "linspaced_array one_hot_array ones_array zeros_array",
        Kind("real", 2): "integrate_ode integrate_ode_rk45 integrate_ode_adams integrate_ode_bdf",
    }.items()
    for name in names.split()
}


def declared_kind(declared: s.Type) -> Kind:
    plain = declared.unconstrained()
    return Kind(plain.base, len(plain.dims), tuple(map(declared_kind, plain.members)))


def signature_kinds(function: s.Function) -> tuple[Kind, list[Kind]]:
    """What a user's function returns, and what it takes. Tuples are not followed."""
    if re.search(r"\btuple\b", function.signature):
        return UNKNOWN, [UNKNOWN] * len(function.arguments)
    typed = re.findall(r"(?:data )?(?:array\[([, ]*)(\]) )?(\w+) \w+ ?[(,)]", function.signature)
    result, *arguments = (Kind(base, commas.count(",") + len(end)) for commas, end, base in typed)
    return result, arguments


def _real(kind: Kind) -> Kind:
    return replace(kind, base="real") if kind.base == "int" else kind


def _widest(kinds: Sequence[Kind]) -> Kind:
    """The kind to which all of these promote or are repeated."""
    if not all(kind.known for kind in kinds):
        return UNKNOWN
    widest = max(kinds, key=lambda kind: kind.rank, default=REAL)
    return widest if all(kind.base == "int" for kind in kinds) else _real(widest)


def _transposed(kind: Kind) -> Kind:
    return {VECTOR: ROW_VECTOR, ROW_VECTOR: VECTOR}.get(kind, kind)


def operator_kind(left: Kind, operator: str, right: Kind) -> Kind:
    if operator in ("||", "&&", "==", "!=", "<", "<=", ">", ">=", "%", "%/%"):
        return INT
    widest = _widest([left, right])
    if widest.known and left.rank and right.rank and operator in ("*", "/", "\\"):
        products = {(ROW_VECTOR, VECTOR): REAL, (VECTOR, ROW_VECTOR): MATRIX}
        return products.get((left, right), left if right == MATRIX else right)
    return _real(widest) if operator in ("^", ".^") else widest


def builtin_kind(function: str, arguments: Sequence[Kind]) -> Kind:
    """What one of Stan's own functions returns."""
    if function.endswith(s.CONDITIONAL_SUFFIXES):
        return REAL
    if any(kind.base.startswith("complex") for kind in arguments):
        return UNKNOWN
    if function in _FIXED:
        return _FIXED[function]
    if function.startswith(("ode_", "dae")):
        return Kind("vector", 1)
    if not all(kind.known for kind in arguments):
        return UNKNOWN
    first, last = (arguments or [REAL])[0], (arguments or [REAL])[-1]
    if function == "to_int":
        return replace(first, base="int")
    if function in ELEMENTWISE or (function == "log_sum_exp" and len(arguments) == 2):
        return _widest(arguments) if function in _KEEP_INTEGERS else _real(_widest(arguments))
    if function in OPERATORS:
        return operator_kind(first, OPERATORS[function], last)
    if function in _LIKE_FIRST | _LIKE_LAST | {"minus", "plus"}:
        return last if function in _LIKE_LAST else first
    number = INT if all(kind.base == "int" for kind in arguments) else REAL
    return {
        **dict.fromkeys(("sum", "prod", "min", "max"), number),
        **dict.fromkeys(("quad_form", "quad_form_sym"), MATRIX if last == MATRIX else REAL),
        "log_sum_exp": REAL,
        "quantile": _real(last),
        "transpose": _transposed(first),
        "append_array": _widest(arguments),
        "append_row": MATRIX if {first, last} & {MATRIX, ROW_VECTOR} else VECTOR,
        "append_col": MATRIX if {first, last} & {MATRIX, VECTOR} else ROW_VECTOR,
        "rep_array": replace(first, dims=first.dims + len(arguments) - 1),
        "to_array_1d": replace(number, dims=1),
        "to_array_2d": Kind("real", 2),
    }.get(function, UNKNOWN)


class Scope:
    """The variables and functions of a program in which no two variables share a name."""

    def __init__(self, program: s.Program) -> None:
        self.functions = [f for f in program.functions if isinstance(f, s.Function) and f.body]
        self.types: dict[str, s.Type] = {}
        self.changing: set[str] = set()  # variables that the model block assigns anew
        self.taken = {getattr(node, "name", None) for node in s.walk(program)}
        self.taken |= {node.variable for node in s.walk(program) if isinstance(node, s.For)}
        self.taken |= {call.function for call in s.calls(program)}

    def fresh(self, wanted: str, declared: s.Type | None = None) -> s.Name:
        """A new variable, by default an integer."""
        name, number = wanted, 1
        while name in self.taken:
            number += 1
            name = f"{wanted}_{number}"
        self.taken.add(name)
        self.types[name] = declared or s.Type("int")
        return s.Name(name)

    def declare(self, body: Iterable[s.Node]) -> None:
        self.types |= {name: node.type for name, node in s.declarations(body).items()}

    def defines(self, function: str) -> bool:
        return any(own.name == s.normalised_name(function) for own in self.functions)

    def function(self, call: s.Call) -> s.Function | None:
        """The user's function that the call reaches, among those of its name."""
        named = [own for own in self.functions if own.name == s.normalised_name(call.function)]
        given = [self.kind(argument) for argument in call.arguments] if named else []
        fitting = [
            (sum(kind != found for kind, found in zip(taken, given, strict=True)), position)
            for position, own in enumerate(named)
            if len(taken := signature_kinds(own)[1]) == len(given)
            and all(
                kind in (found, _real(found)) or not (kind.known and found.known)
                for kind, found in zip(taken, given, strict=True)
            )
        ]
        return named[min(fitting)[1]] if fitting else None

    def rank(self, node: s.Node) -> int:
        return self.kind(node).rank

    def is_many(self, index: s.Node) -> bool:
        """Whether an index picks several elements."""
        return isinstance(index, s.Range) or self.rank(index) > 0

    def kind(self, node: s.Node) -> Kind:
        match node:
            case s.Literal(text):
                whole = text.replace("_", "").isdecimal()
                return INT if whole else UNKNOWN if text[-1] in 'i"' else REAL
            case s.Name(name):  # what is not declared counts a loop
                return declared_kind(self.types[name]) if name in self.types else INT
            case s.Brackets("()", (inner,)) | s.Prefix("-" | "+", inner):
                return self.kind(inner)
            case s.Brackets("{}", items):
                kind = _widest([self.kind(item) for item in items])
                return replace(kind, dims=kind.dims + 1)
            case s.Brackets("[]", items):
                return MATRIX if items and self.rank(items[0]) else ROW_VECTOR
            case s.Brackets(_, items):
                return Kind("tuple", 0, tuple(map(self.kind, items)))
            case s.Prefix():
                return INT
            case s.Postfix(base, "'"):
                return _transposed(self.kind(base))
            case s.Postfix(base, member):
                members = self.kind(base).members
                return members[int(member[1:]) - 1] if members else UNKNOWN
            case s.Binary(left, operator, right):
                return operator_kind(self.kind(left), operator, self.kind(right))
            case s.Ternary(_, then, otherwise):
                return _widest([self.kind(then), self.kind(otherwise)])
            case s.Index(base, indices):
                return _indexed(self.kind(base), [self.is_many(index) for index in indices])
            case s.Call(function, arguments):
                if own := self.function(node):
                    return signature_kinds(own)[0]
                return builtin_kind(function, [self.kind(argument) for argument in arguments])
        return UNKNOWN


def _indexed(kind: Kind, many: list[bool]) -> Kind:
    many = many + [True] * (max(kind.rank, kind.dims) - len(many))
    inner, base = tuple(many[kind.dims :]), kind.base
    if inner and not any(inner):
        base = "real"
    elif base == "matrix" and not all(inner):
        base = "vector" if inner[0] else "row_vector"
    return Kind(base if kind.known else kind.base, sum(many[: kind.dims]), kind.members)
