"""Every kind of fit goes to a file and comes back whole; old files still open; bad ones are refused."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fitters import message
from numpy.testing import assert_allclose
from storage.kinds import DATA, KINDS, NEW, SAVED, TWO, fitted, predictions

import statlin as sl
from statlin.records import RECORDS
from statlin.storage.file import MOST_BYTES, checksum


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_model_is_the_fit(kind, path):
    fit = fitted(kind)
    fit.save(path)
    text, loaded = path.read_text(), sl.load(path)
    assert json.loads(text, parse_constant=pytest.fail)["format_version"] == 1
    assert type(loaded) is type(fit) and str(loaded) == str(fit)
    assert_allclose(predictions(loaded), predictions(fit), rtol=1e-13)
    assert_allclose(predictions(pickle.loads(pickle.dumps(fit))), predictions(fit), rtol=1e-13)
    if kind != "gaussian_bayes":
        assert str(loaded.evaluate(DATA)) == str(fit.evaluate(DATA))
    if hasattr(fit, "tidy"):
        pd.testing.assert_frame_equal(loaded.tidy(), fit.tidy())
    loaded.save(path)
    assert path.read_text() == text


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_the_first_format_opens(kind):
    loaded, expected = sl.load(SAVED / f"{kind}.json"), json.loads((SAVED / f"{kind}.expected.json").read_text())
    assert_allclose(predictions(loaded), expected["predictions"], rtol=1e-9)
    assert len(str(loaded).splitlines()) > 3
    if "se" in expected:
        assert_allclose(np.nan_to_num(loaded.se), expected["se"], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_shows_only_documented_names_and_cannot_be_changed(kind):
    fit = sl.load(SAVED / f"{kind}.json")
    assert type(fit) is getattr(sl.results, type(fit).__name__)
    described = " ".join(each.__doc__ or "" for each in type(fit).__mro__)
    for name in (name for name in dir(fit) if not name.startswith("_")):
        member = getattr(type(fit), name)
        assert ">>>" in member.__doc__ if callable(member) else re.search(rf"\b{name}\b", described), name
        with pytest.raises(AttributeError):
            setattr(fit, name, None)


def test_the_manual_lists_every_kind_of_record():
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text("utf-8")
    assert [name for name in RECORDS if f"`{name}`" not in page] == []


def test_a_loaded_regression_has_wald_inference_and_asks_for_rows(path):
    fit = fitted("curves").update(cov="HC1")
    fit.save(path)
    loaded = sl.load(path)
    for ask in (
        lambda each: each.odds_ratios(),
        lambda each: each.contrast({"age": 60}, {"age": 30}),
        lambda each: each.augment(NEW),
        lambda each: each.drop1(test="wald"),
        lambda each: each.model_matrix(NEW),
        lambda each: each.glance(),
    ):
        assert ask(loaded).equals(ask(fit))
    assert loaded.update(data=DATA).se.equals(fit.se)
    for needs_rows in (loaded.residuals, loaded.predict, loaded.marginal_effects, loaded.check, loaded.update):
        assert "update(data=...)" in message(needs_rows)


@pytest.mark.parametrize("fitter", [sl.logit, sl.qda, sl.lasso])
def test_a_file_holds_no_rows(fitter, path):
    sizes = []
    for copies in (1, 8):
        data = pd.concat([DATA] * copies).set_axis([f"patient-{i}" for i in range(462 * copies)])
        fitter("chd ~ ldl + famhist", data, freq=data.n, subset=data.age > 20).save(path)
        sizes.append(path.stat().st_size)
    assert "patient" not in path.read_text() and sizes[1] < 1.2 * sizes[0]
    assert "freq=" in message(sl.load(path).update, data=DATA) or "subset=" in message(sl.load(path).update, data=DATA)


def test_a_function_of_your_own_is_given_again(path):
    fit = sl.logit("chd ~ root(ldl) + I(age > cut_off)", DATA, env={"root": np.cbrt, "cut_off": 40})
    fit.save(path)
    assert "env={'root'" in message(sl.load, path)
    assert_allclose(predictions(sl.load(path, env={"root": np.cbrt})), predictions(fit))


def _signed(content, **changes):
    model = content["model"] | changes
    return json.dumps(content | {"model": model, "sha256": checksum(model)})


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[:500], "not valid JSON"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: '{"coef": [1]}', "not a statlin model"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "newer"),
        (lambda text: text.replace("Present", "Presnet", 1), "damaged"),
        (lambda text: _signed(json.loads(text), type="os.system"), "damaged"),
        (lambda text: _signed(json.loads(text), design=None), "damaged"),
    ],
)
def test_a_bad_file_is_named(spoil, cause, path):
    path.write_text(spoil((SAVED / "logit.json").read_text()))
    assert cause in message(sl.load, path)


def test_a_missing_or_huge_file_is_refused_and_a_failed_save_leaves_nothing(path):
    assert "Cannot read" in message(sl.load, path)
    assert "Cannot write" in message(fitted("lda").save, path.parent)
    assert not list(path.parent.parent.glob(".*.tmp"))
    with path.open("wb") as file:
        file.truncate(MOST_BYTES + 1)
    assert "too large" in message(sl.load, path)


def test_a_file_may_be_laid_out_again(path):
    path.write_text(json.dumps(json.loads((SAVED / "logit.json").read_text()), indent=2), "utf-8-sig", newline="\r\n")
    assert str(sl.load(path)) == str(sl.load(SAVED / "logit.json"))


def test_a_stored_template_only_fills_its_places(path):
    sl.logit(TWO, DATA).save(path)
    content = json.loads(path.read_text())

    def with_line(template):
        line = {"type": "text", "template": template, "values": ["x"]}
        path.write_text(_signed(content, report=content["model"]["report"] | {"parts": [line]}))
        return path

    assert str(sl.load(with_line("{} {0.upper} {0:>99}"))).endswith("\nx {0.upper} {0:>99}")
    assert "damaged" in message(sl.load, with_line("{} {}"))
