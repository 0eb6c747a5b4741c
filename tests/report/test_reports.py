import base64
import hashlib
import math
import shutil
from dataclasses import replace

import numpy as np
import pytest
from lxml import etree, html
from matplotlib.figure import Figure

import bayeslr
from bayeslr import InputError, report
from bayeslr.datasets import synthetic_glass
from bayeslr.evidence.checks import LEVEL

MARKUP, MATHS, ODD = "<b>A&B</b>", "$x_1$", "_玻璃 \\alpha$"
QUICK = {"source": "source", "draws": 1024, "precision": 0.02, "rng": 7}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, case = tmp_path_factory.mktemp("case"), synthetic_glass(sources=12)
    case.background["source"] = case.background["source"].replace(
        {"pane1": MARKUP, "pane2": MATHS, "pane3": ODD}
    )
    for name, table in case._asdict().items():
        table.rename(columns={"logCaK": "$K_a$ <i>"}).to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in case._fields]


@pytest.fixture(scope="module")
def prior_file(files):
    other = synthetic_glass(rng=3).background.rename(columns={"logCaK": "$K_a$ <i>"})
    bayeslr.prior_from_data(other, source="source", strength=30, name=MARKUP).save(
        files[0].with_name("p.json")
    )
    return files[0].with_name("p.json")


@pytest.fixture(scope="module")
def result(files, prior_file):
    return bayeslr.compare(*files, prior=prior_file, **QUICK)


@pytest.fixture(scope="module")
def page(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "page.html"
    report.write_report(result, path)
    return path


def plot_texts(document):
    pictures = (base64.b64decode(source.partition(",")[2]) for source in document.xpath("//img/@src"))
    texts = ("".join(text.itertext()) for svg in pictures for text in etree.fromstring(svg).iter("{*}text"))
    return {text.replace("\N{ZERO WIDTH SPACE}", "") for text in texts}


def new_axes():
    return Figure().add_subplot()


def test_the_page_has_the_result_and_what_reproduces_it(page, result, files, prior_file):
    document = html.parse(page).getroot()
    text = document.text_content()
    assert result.sentence in text and f"{result.log10_bf:.3f}" in text
    assert all(hashlib.sha256(file.read_bytes()).hexdigest() in text for file in [*files, prior_file])
    assert document.xpath("//tr[td='seed']/td[2]/text()") == ["7"]
    assert {"Checks", "How to read this", "Items and data"} <= set(document.xpath("//h2/text()"))
    assert "odds" not in text


def test_labels_appear_as_typed_in_the_page_and_its_plots(page):
    document = html.parse(page).getroot()
    assert not document.xpath("//b | //i | //script")
    assert all(label in document.text_content() for label in (MARKUP, MATHS, ODD))
    assert {MARKUP, MATHS, ODD, "$K_a$ <i>"} <= plot_texts(document)


def test_the_page_works_offline_in_a_browser_and_prints(page):
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if executable is None:
        pytest.skip("there is no chromium on PATH")
    requests, errors = [], []
    with (
        playwright.sync_playwright() as driver,
        driver.chromium.launch(executable_path=executable) as browser,
    ):
        tab = browser.new_context(offline=True, viewport={"width": 660, "height": 900}).new_page()
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("console", lambda message: errors.append(message.text))
        tab.goto(page.as_uri())
        assert MARKUP in tab.inner_text("body")
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        tab.emulate_media(media="print")
        assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert tab.pdf(format="A4").startswith(b"%PDF")
    assert [url for url in requests if not url.startswith("data:")] == [page.as_uri()]
    assert not errors


@pytest.mark.parametrize(
    ("words", "heading"),
    [
        (["fit", 0], "Posterior medians and 95% intervals"),
        (["compare", 0, 1, 2, "--model", "kernel-plugin", "--features", "logCaFe"], "Result"),
        (["experts", 0, 1, MATHS, 2, "--prior", 3, "--prior", "default"], "The experts' results for"),
        (["sensitivity", 0, 1, 2, "--factors", "4"], "log10 BF as each part"),
        (["prior", 0], "Strength"),
    ],
)
def test_each_command_writes_its_report(run, files, prior_file, tmp_path, words, heading):
    words = [[*files, prior_file][word] if isinstance(word, int) else word for word in words]
    assert run(*words, "--source", "source", "--report", tmp_path / "page.html").exit_code == 0
    document = html.parse(tmp_path / "page.html").getroot()
    assert any(title.startswith(heading) for title in document.xpath("//h2/text()"))
    assert hashlib.sha256(files[0].read_bytes()).hexdigest() in document.text_content()
    assert not document.xpath("//b | //i")


def test_other_objects_have_no_report(tmp_path):
    with pytest.raises(InputError, match="no report for a dict"):
        report.write_report({}, tmp_path / "page.html")


def lines(ax):
    return {line.get_label(): line for line in ax.lines}


def test_the_posterior_plot_marks_the_bayes_factor_and_open_ends(result):
    ax = new_axes()
    assert report.plot_posterior(result, ax) is ax
    assert lines(ax)["Bayes factor"].get_xdata()[0] == result.log10_bf
    assert tuple(lines(ax)["95% HDI"].get_xdata()) == result.hdi().log10_ends
    endless = report.plot_posterior(replace(result, log10_lr_sd=math.inf), new_axes())
    assert tuple(lines(endless)["95% Theorem 3"].get_xdata()) == endless.get_xlim()


def test_the_running_averages_end_at_the_reported_ones(result):
    ends = [line.get_ydata()[-1] for line in report.plot_convergence(result, new_axes()).lines]
    assert ends == pytest.approx([*(average.log10_bf for average in result.averages), result.log10_bf])


def test_the_data_plot_marks_the_items(result):
    ax = report.plot_data(result, "logCaFe", "logCaSi", new_axes())
    np.testing.assert_array_equal(
        lines(ax)["recovered"].get_xydata(), result.case.recovered.values[:, [2, 1]]
    )
    with pytest.raises(InputError, match="no feature 'Pb'"):
        report.plot_data(result, "Pb", ax=new_axes())


def test_the_check_plots(result):
    *points, level = report.plot_checks(result, new_axes()).lines
    assert [10 ** -line.get_xdata()[0] for line in points] == pytest.approx(
        [one.p_value for one in result.checks]
    )
    assert 10 ** -level.get_xdata()[0] == pytest.approx(LEVEL)
    expected, seen = report.plot_normality(result, new_axes()).lines[0].get_data()
    np.testing.assert_allclose(seen, expected, atol=0.6)


def test_the_experts_plot_has_each_bayes_factor_and_name(result):
    table = bayeslr.Experts.of({MATHS: result, "far": replace(result, log10_bf=-400.0, log10_lr_sd=-390.0)})
    ax = report.plot_experts(table, new_axes())
    marks = [x for line in ax.lines if line.get_marker() == "D" for x in line.get_xdata()]
    assert marks == [result.log10_bf, -400]
    assert ax.get_yticklabels()[0].get_text() == r"\$x_1\$"
    assert MARKUP not in result._repr_html_() and "<table>" in table._repr_html_()
