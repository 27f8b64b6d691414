"""The notebooks' scripts run and give the textbook's numbers, and the stored notebooks match them."""

import json
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

FOLDER = Path(__file__).parent.parent / "vignettes"
NAMES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "regenerate")


@pytest.fixture
def run(capsys):
    """Run a script, for its names and the words that it printed."""

    def run(name):
        names = runpy.run_path(str(FOLDER / f"{name}.py"))
        stored = sum("image/png" in output.get("data", ()) for output in outputs(name))
        assert len(plt.get_fignums()) == stored
        return names, " ".join(capsys.readouterr().out.split())

    return run


def cells(name):
    return json.loads((FOLDER / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]


def outputs(name):
    return [output for cell in cells(name) for output in cell.get("outputs", ())]


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_has_the_cells_of_its_script(name):
    _, *parts = re.split(r"^# %%(.*)\n", (FOLDER / f"{name}.py").read_text(encoding="utf-8"), flags=re.MULTILINE)
    script = [
        ("markdown", re.sub(r"(?m)^# ?", "", text).strip()) if mark else ("code", text.strip())
        for mark, text in zip(parts[::2], parts[1::2])
    ]
    assert [(cell["cell_type"], "".join(cell["source"]).strip()) for cell in cells(name)] == script


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_executed_clean_and_small(name):
    counts = [cell["execution_count"] for cell in cells(name) if cell["cell_type"] == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert not any(cell["metadata"] for cell in cells(name))
    for output in outputs(name):
        assert output["output_type"] != "error" and output.get("name") != "stderr"
        text = "".join(output.get("text") or output["data"]["text/plain"])
        assert not re.search(r"/tmp/|/home/|/Users/|site-packages|0x[0-9a-f]{6}|<Axes", text)
    assert (FOLDER / f"{name}.ipynb").stat().st_size < 300_000


def test_heart(run):
    names, printed = run("heart")
    assert "(Intercept) -4.130 0.964 -4.283" in printed and "famhist[Present] 0.939 0.225 4.177" in printed
    assert "For each 10 units more of age" in printed
    fit, small, curved = names["fit"], names["small"], names["curved"]
    assert fit.coef.round(3).tolist() == [-4.130, 0.006, 0.080, 0.185, 0.939, -0.035, 0.001, 0.043]
    assert fit.z.round(3).tolist() == [-4.283, 1.023, 3.034, 3.218, 4.177, -1.187, 0.136, 4.181]
    assert small.coef.round(3).tolist() == [-4.204, 0.081, 0.168, 0.924, 0.044]
    assert small.se.round(3).tolist() == [0.498, 0.026, 0.054, 0.223, 0.010]
    assert "Deviance 458.09, AIC 502.09" in printed and (curved.drop1()["aic"] > curved.aic).all()
    assert set((names["path"].coef != 0).sum().nlargest(5).index) == set(small.coef.index)
    assert names["comparison"].table["p"].min() > 0.05


def test_vowel(run):
    names, printed = run("vowel")
    for name, (training, test) in zip(names["fits"], [(252, 308), (167, 257), (6, 244), (118, 237)], strict=True):
        assert f"{name} {training / 528:.3f} {training} {test / 462:.3f} {test} " in printed
    by_rank, by_alpha = names["by_rank"], names["by_alpha"]
    assert (by_rank.best, by_rank.best_fit.evaluate(names["test"]).errors) == ({"rank": 2}, 227)
    assert by_alpha.best == {"alpha": 0.9}
    assert names["honest"].table["errors"].tolist() == [168, 209]
    assert names["over_rows"].error_rate < 0.15 < 0.5 < names["over_speakers"].error_rate


def test_boundaries(run):
    names, _ = run("boundaries")
    regression, lda = names["masking"].values()
    assert list(regression.masked) == ["b"] and lda.evaluate().error_rate < 0.01
    line = {"x1": [-1, 0, 1], "x2": [0, 0, 0]}
    straight, curved = (np.diff(names[fit].decision_function(line), 2, axis=0) for fit in ("straight", "curved"))
    assert np.ptp(straight) < 1e-9 and np.ptp(curved) > 0.1
    clean = names["clean"]
    logistic_moved, lda_moved = (
        (fit.predict(clean) != before.predict(clean)).sum()
        for fit, before in zip(names["fits"].values(), names["before"].values())
    )
    assert logistic_moved == 0 and lda_moved > 10


def test_losses(run):
    names, printed = run("losses")
    errors = np.array(re.findall(r"'logistic': (\d+), 'squared': (\d+)", printed), dtype=int)
    assert errors.shape == (2, 2) and (errors[:, 0] < errors[:, 1]).all()
    assert "Complete separation" in printed and names["penalised"].margins().min() > 0
    separated, overlapping = (slopes.diff().iloc[-1] for slopes in names["slopes"].values())
    assert separated.min() > 1 and overlapping.abs().max() < 1e-4
    assert names["shrunk"]["Lasso"].coef["x1"] == 0 < names["shrunk"]["Ridge"].coef["x1"]


def test_roc(run):
    names, _ = run("roc")
    specific, sensitive = names["tests"].values()
    assert abs(specific.auc - sensitive.auc) < 0.01
    assert names["ranges"]["winner"].tolist() == ["first", "second"]
    assert names["equal"].error_rate < 0.3 and names["equal"].errors < names["unequal"].errors
    curves = names["by_share"].values()
    assert np.ptp([curve.auc for curve in curves]) < 0.02
    assert (np.diff([curve.to_precision_recall().average_precision for curve in curves]) < -0.25).all()


def test_large_data(run):
    names, printed = run("large_data")
    fit = names["fit"]
    assert (abs(fit.coef - [1, -0.02, -0.6, 0.3, -0.2, 0.5]) < 3 * fit.se).all()
    assert "Coefficients agree: True Standard errors agree: True" in printed
    assert "would collect the Dask frame" in printed


def test_labs(run):
    """The values are those of R 4.5, with car, MASS and e1071."""
    names, printed = run("labs")
    assert_allclose(names["line"].coef, [34.5538408794, -0.9500493538])
    assert_allclose(names["means"].loc[1, ["lower", "upper"]], [24.47413202, 25.63256267])
    assert_allclose(names["tracts"].loc[1, ["lower", "upper"]], [12.827626349, 37.27906833])
    assert_allclose(names["studentised"].max(), 4.004702547)
    assert_allclose(names["steps"]["statistic"][1:], [151.69257, 21.45331], rtol=1e-6)
    assert_allclose(names["additions"]["statistic"], [131.39418, 79.93404, 7.98404], rtol=1e-6)
    assert_allclose([names["full"].r2, names["full"].vif().loc["tax", "gvif"]], [0.7343070438, 9.002157663])
    assert_allclose(names["crossed"].p["lstat:age"], 2.524911118e-02)
    assert_allclose(names["seats"].coef[["ShelveLoc[Good]", "Income:Advertising"]], [4.8486762072615, 0.00075103921])
    assert_allclose(names["logistic"].coef[["Lag1", "Volume"]], [-0.07307374589, 0.13544065886])
    assert_allclose(names["rise"]["Up"], [0.4791462392, 0.4960938730])
    assert "Errors: 47.8% in training, 52.0% in 2005" in printed
    assert [fit.evaluate(names["future"]).errors for fit in names["fits"].values()] == [111, 111, 101, 103]
    assert "0.5: 7 called, of whom 0 bought" in printed and "0.25: 33 called, of whom 11 bought" in printed


def test_paper(run):
    names, _ = run("paper")
    complete, quitting = names["complete"], names["second"].table.loc["qsmk"]
    assert_allclose([complete.coef["qsmk"], complete.se["qsmk"]], [-0.02855698827, 0.17136215773])  # R's glm
    assert quitting["crude_lower"] > 1 > quitting["adjusted"] and quitting["upper"] > 1
    assert abs(names["fit"].coef["qsmk"] - complete.coef["qsmk"]) < complete.se["qsmk"] / 2
    assert names["within"].table["p_interaction"].min() > 0.1


def test_mixed(run):
    """The values are glmmTMB's, and glmer's with 25 points and with one."""
    names, printed = run("mixed")
    slopes = names["slopes"]
    found = [slopes.loglik, slopes.coef["urban[Y]"], slopes.se["urban[Y]"]]
    assert_allclose(found, [-1180.488003, 0.770272, 0.164205], rtol=1e-4)
    assert_allclose([names["accurate"].loglik, names["laplace"].loglik], [-797.64836, -794.9396], rtol=2e-6)
    assert re.search(r"Quadrature: intercept -3.10 .* 4.69 Laplace: intercept -3.37 .* 5.49", printed)
    assert names["districts"].loc[3, ["women", "observed"]].tolist() == [2, 1]


def test_prediction(run):
    names, printed = run("prediction")
    slopes = [names[each].table.loc["calibration_slope", "corrected"] for each in ("validation", "small_validation")]
    assert slopes[0] > 0.97 and slopes[1] < 0.9
    assert names["scored"]["outside"].tolist() == [False, False, True, True]
    assert names["scored"]["fitted"].isna().tolist() == [False, False, True, False]
    assert "agree on all 2,989 people: True" in printed
