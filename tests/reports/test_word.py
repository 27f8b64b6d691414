"""Word documents, and reports made from frames."""

import numpy as np
import pandas as pd
import pytest
from fitters import message

import statlin as sl
from statlin.reports import Report, Table

docx = pytest.importorskip("docx")


def saved(report, folder):
    report.to_docx(folder / "report.docx")
    return docx.Document(folder / "report.docx")


def cells(table):
    return [[cell.text for cell in row.cells] for row in table.rows]


def test_a_table_is_a_real_table_and_text_stays_text(tmp_path):
    awkward = ["</w:t><w:br/>&amp;", "{ DATE }", "北京 é"]
    report = Report("a<b", ["one", "two\x00\ud800", Table(["", "n"], [[name, 1200] for name in awkward], "c&d")])
    document = saved(report, tmp_path)
    assert [paragraph.text.strip() for paragraph in document.paragraphs] == ["a<b", "one\ntwo", "c&d", ""]
    assert cells(document.tables[0]) == [["", "n"], *([name, "1,200"] for name in awkward)]


@pytest.mark.parametrize(("columns", "landscape"), [(3, False), (12, True), (40, True)])
def test_tables_fit_the_page(tmp_path, columns, landscape):
    numbers = np.arange(100_000, 100_000 + 2 * columns).reshape(2, columns)
    document = saved(sl.report(pd.DataFrame(numbers, ["x" * 15, "y"])), tmp_path)
    page = document.sections[0]
    assert (page.page_width > page.page_height) == landscape
    room = page.page_width - page.left_margin - page.right_margin
    assert all(sum(column.width for column in table.columns) <= 1.001 * room for table in document.tables)
    shown = [cell for table in document.tables for row in cells(table)[1:] for cell in row[1:]]
    assert sorted(shown) == [f"{number:,}" for number in numbers.ravel()]


def test_a_frame_is_written_as_a_report_would_write_it():
    table = pd.DataFrame(
        {
            "n": [1200.0, np.nan],
            "odds_ratio": [1.0000412, 2.0],
            "lower": [1.0000301, 1.0],
            "upper": [1.0000523, 4.0],
            "p_interaction": [0.0, 0.0312],
        },
        ["income", "smoke"],
    )
    assert [line.split() for line in str(sl.report(table, "Title")).splitlines()] == [
        ["Title"],
        [],
        ["n", "odds_ratio", "lower", "upper", "p_interaction"],
        ["income", "1,200", "1.000041", "1.000030", "1.000052", "<0.001"],
        ["smoke", "2.000", "1.000", "4.000", "0.031"],
    ]


def test_every_kind_of_table_can_be_reported(heart):
    fit = sl.logit("chd ~ age + famhist", heart)
    many = sl.multinomial("cut(sbp, 3) ~ age", heart)
    tables = [fit.tidy(), fit.coef, fit.drop1(), fit.marginal_effects(), fit.augment().head(), many.tidy(), many.coef]
    for table in [*tables, sl.coef_table({"a": fit}).table, fit.tidy().iloc[:0]]:
        assert sl.report(table).to_html().count("<tr>") == len(table) + 1
    assert str(sl.report(fit, "Mine")).splitlines()[1:] == str(fit).splitlines()[1:]
    assert "DataFrame" in message(sl.report, [1, 2]) and "path" in message(fit.to_docx, None)
