import html
import re

import numpy as np
import polars as pl
import pytest

import ratefit as rf


class Page:
    """A report's source, and what a reader sees of it."""

    def __init__(self, path):
        self.path, self.source = path, path.read_text(encoding="utf-8")
        self.text = self.words(self.source.split("</style>")[1])
        self.summary = self.text.split("Contents")[0]
        self.attention = self.summary.split("What needs attention")[1]
        self.failures = re.findall(r'<p class="caution">(.*?)</p>', self.source)
        self.rows = [
            [html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row)]
            for row in re.findall(r"<tr>(.*?)</tr>", self.source)
        ]

    @staticmethod
    def words(source):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", source)).split())

    def row(self, first):
        return next(row for row in self.rows if row[0] == first)


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    def page(subject, **options):
        return Page(rf.report(subject, tmp_path_factory.mktemp("report") / "report.html", **options))

    return page


@pytest.fixture(scope="session")
def book():
    return rf.split(rf.datasets.motor(12_000))


@pytest.fixture(scope="session")
def tariff_page(write, book):
    train, test = book
    frequency = rf.glm("claims ~ area + driver_age", train, family="poisson", exposure="exposure")
    severity = rf.glm("amount ~ area", train, family="gamma", exposure="claims")
    plan = rf.rating_plan(frequency, severity, trend=0.1, trend_years=1)
    tariff = rf.Tariff(plan, frequency, severity, current=rf.rating_plan(frequency, severity), segments=["fuel"])
    return write(tariff, test=test, purpose="To price.", limitations="Simulated."), tariff


@pytest.fixture(scope="session")
def hostile():
    levels = ["<script>alert(1)</script>", "$5 & $6", "東京", '" id="x" url(#m1) {{ 7 * 7 }}', "<img src=a.png>"]
    random = np.random.default_rng(1)
    return levels, pl.DataFrame({"<b>$k$": random.choice(levels, 200), "y": random.normal(size=200)})


@pytest.fixture(scope="session")
def hostile_page(write, hostile):
    text = "</title></pre><script>alert(2)</script>"
    provenance = rf.Provenance([rf.InputFile("<i>.csv", "0" * 64, 200, text)], [rf.DataStep(text, 200)], text, [text])
    return write({text: rf.lm("y ~ `<b>$k$`", hostile[1])}, title=text, purpose=text, provenance=provenance)
