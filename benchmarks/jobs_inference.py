"""Inference on a finished fit, beside R's on a finished fit."""

from collections.abc import Iterator

from harness import InR, Line, binary, close, duration, measure, race

import statlin as sl


def profiles_and_term_tests() -> Iterator[Line]:
    data = binary(50_000, 15)
    fit, setup = sl.logit("y ~ .", data), "fit <- glm(y ~ ., binomial, d)"
    peer = {"R's confint": InR(data, "confint(fit)", "t(result)", setup)}
    yield from race("Profile intervals, 50,000 x 15", lambda: fit.confint(method="profile").to_numpy(), peer, 20)
    peer = {"R's drop1": InR(data, 'drop1(fit, test = "LRT")', "result$LRT[-1]", setup)}
    yield from race("drop1, 50,000 x 15", lambda: fit.drop1()["statistic"].to_numpy(), peer, 10, close(1e-7))


def checks() -> Iterator[Line]:
    data = binary(1_000_000, 20)
    fitting, fit = measure(lambda: sl.logit("y ~ .", data))
    checking = measure(lambda: str(fit.check()))[0]
    figures = duration(checking), "its fit", duration(fitting), f"{checking / fitting:.1f} times as long"
    yield Line("check(), 1,000,000 x 20", *figures, "at most 10", checking <= 10 * fitting)
