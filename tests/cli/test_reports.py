"""Reports open with their answer, and can be read on a phone."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel

from nearwise.experiments import Problem
from nearwise.experiments.simulation.click_environments import PageEnvironment
from nearwise.experiments.simulation.drift import drift_of, drift_remark, with_drift_in_reach
from nearwise.reports.leads import Lead
from nearwise.reports.picks import held_out_report

LONG = "x" * 300
CHANCES = {"a": 0.1, "b": 0.4, LONG: 0.25}


def write_counts(groups=1):
    rows = [
        f"g{group},{item},{slot},{round(5_000 * chance * seen)},5000\n"
        for group in range(groups)
        for item, chance in CHANCES.items()
        for slot, seen in {"side": 0.5, "top": 1}.items()
    ]
    Path("counts.csv").write_text("".join(["shop,item,slot,clicks,impressions\n", *rows]))


def test_pages_opens_with_the_page_by_title(cli):
    write_counts()
    Path("titles.csv").write_text(f"item,title\na,Hat\nb,Boots\n{LONG},Coat\n")
    answer, sureness = cli("pages", "counts.csv", "--titles", "titles.csv").splitlines()[:2]
    assert answer == "Show “Boots” in the top slot and “Coat” in the side slot."
    assert sureness.startswith("You can rely on this page.")
    assert sureness.endswith("5,625 clicks in 30,000 impressions.")


@pytest.mark.parametrize("flags", [(), ("--by", "shop")])
def test_a_report_fits_a_phone_in_the_dark(cli, browser, flags):
    write_counts(groups=60)
    cli("pages", "counts.csv", *flags, "--report", "report.html")
    with browser.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark") as page:
        page.goto(Path("report.html").resolve().as_uri())
        assert page.locator(".answer p").first.bounding_box()["y"] < 200
        assert page.evaluate("document.documentElement.scrollHeight") < 5_000
        assert page.locator("figure").count() == page.locator("figcaption").count() > 0
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"


def test_a_lead_has_the_interval_of_a_paired_test():
    rng = np.random.default_rng(0)
    theirs = rng.normal(size=12)
    gap = rng.normal(0.1, 0.05, 12)
    lead = Lead("rival", gap.mean(), gap.std(ddof=1) / 12**0.5, 12)
    assert lead.ends == pytest.approx(ttest_rel(theirs + gap, theirs).confidence_interval())


@pytest.mark.parametrize(
    ("lead", "opening", "noise"),
    [
        (0.05, "Use nearwise. For new visitors, nearwise beats the best rival, LinUCB, by 25%", 1),
        (-0.05, "Another method suits this data better. For new visitors, nearwise loses", 1),
        (0.01, "There is no clear winner", 0),
    ],
)
def test_evaluate_says_who_wins_and_whether_beyond_the_noise(lead, opening, noise):
    rival = {"policy": "LinUCB", "mean": 0.2, "lead": lead, "lead_error": 0.01}
    scores = [{"policy": "nearwise", "mean": 0.2 + lead}, rival]
    result = {"scores": scores, "users": 200, "picks": 20, "top": 20, "by_history": [], "read": []}
    report = held_out_report(result, is_rated=False)
    assert report.answer.startswith(opening)
    assert ("beyond the noise" in report.sureness[0]) == noise


@pytest.mark.slow
def test_a_quick_simulation_ranks_nothing(cli):
    out = cli("simulate", "side-observations", "--quick", "--out", "out", "--workers", 1)
    assert out.startswith("This quick run is too small to rank policies.")
    assert "wins" not in out + Path("out/report.html").read_text(encoding="utf-8")


def test_no_problem_promises_a_change_of_taste_that_never_comes():
    environment = partial(PageEnvironment, attraction=[0.1, 0.2], examination=[1], drift=5_000)
    short = Problem(
        "shuffled every 5,000 pages", environment, {"any": object}, rounds=2_000, runs=2
    )
    assert "Tastes never change here" in drift_remark(short)
    sooner = with_drift_in_reach(short)
    assert (sooner.name, drift_of(sooner)) == ("shuffled every 400 pages", 400)
