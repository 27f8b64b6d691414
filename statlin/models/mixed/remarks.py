"""What the report and the checks of a mixed model say in words."""

from statlin.core.outcomes import Mean
from statlin.errors import agreeing
from statlin.inference.likelihood import Finding
from statlin.models.mixed.problem import Problem
from statlin.numerics.mixed.likelihood import Integral
from statlin.numerics.mixed.quadrature import Quadrature
from statlin.reports import Text

FEW_GROUPS = 10
FEW_CASES = 10  # in a group of a binomial model


def within_groups(outcome: Mean) -> str:
    """That effects are conditional, where the link makes that matter."""
    if outcome.link == "identity":
        return ""
    effects = f"{outcome.ratio_name.capitalize()}s" if outcome.ratio_name else "Coefficients"
    return f"{effects} are within groups; marginal_effects() averages over groups."


def method(problem: Problem, integral: Integral, reml: bool) -> str:
    """Which likelihood was maximised."""
    if problem.family.quadratic:
        kind = "restricted maximum likelihood (REML)" if reml else "maximum likelihood"
        return f"Fitted by {kind}. Tests use Satterthwaite's degrees of freedom, which tidy() has."
    if isinstance(integral, Quadrature) and integral.nodes > 1:
        rule = "trapezoidal" if integral.is_stretched else "Gauss-Hermite"
        return f"Fitted by adaptive {rule} quadrature with {integral.nodes} points."
    cases = problem.training.summary.total_weight / max(factor.size for factor in problem.factors)
    if problem.training.design.response.classes and cases < FEW_CASES:
        return "Fitted by Laplace's approximation, which is biased where groups have so few cases."
    return "Fitted by Laplace's approximation."


def few_groups(problem: Problem) -> str:
    """The factors whose variances rest on few groups, if there are any."""
    few = [factor.name for factor in problem.factors if factor.size < FEW_GROUPS]
    if not few:
        return ""
    return f"{agreeing(few, 'has', 'have', quote=True)} fewer than {FEW_GROUPS} groups, which tell a variance poorly."


def dispersion(pearson: float, df: float, is_count: bool) -> Finding:
    """Whether the response varies more about its group's mean than the family allows."""
    excess = pearson / df
    is_large = bool(excess > max(1.2, 1 + 3 * (2 / df) ** 0.5))
    remedy = ' Use family="negative_binomial".' if is_count else " Give each row a random intercept."
    words = Text("Pearson's chi-squared is {} per df.{}", excess, remedy if is_large else "")
    return Finding("Dispersion", is_large, words)
