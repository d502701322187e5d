"""The HTML report, as Chromium lays it out and prints it."""

import io
import re
import unicodedata
from pathlib import Path

import pytest
from pypdf import PdfReader

from .pages import MARKUP

MEASURE = Path(__file__).with_name("measure.js").read_text()
SCREENS = [{"width": 1280, "height": 720}, {"width": 360, "height": 740}]
LARGE = ["500 nodes", "500 in a row"]
MARKED = ["markup from the cluster", "markup everywhere", "survey"]
ORDINARY = ["clean", "unsure", "faulty", "route", "refused", "node", "role", "500 in the role"]
FLAWS = ("scrollsSideways", "outside", "faint", "tiny", "overlapping", "leadingNowhere")


def bottom(locator):
    return locator.first.evaluate("it => it.getBoundingClientRect().bottom")


@pytest.mark.parametrize("name", ORDINARY + LARGE + MARKED)
def test_it_can_be_read_wide_and_narrow_light_and_dark(show, name):
    page = show(name)
    for screen in SCREENS:
        page.set_viewport_size(screen)
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            seen = page.evaluate(MEASURE)
            assert seen["isDark"] == (scheme == "dark")
            assert {it: seen[it] for it in FLAWS if seen[it]} == {}, (screen, scheme)


@pytest.mark.parametrize("name", ["unsure", "faulty", "route", *LARGE])
def test_the_first_screen_has_the_verdict_and_the_first_thing_to_do(show, reports, name):
    page = show(name)
    assert page.locator("h1").inner_text() == ("Unsure" if name == "unsure" else "Not ready")
    advice = page.locator("#todo .fix p").first
    remedies = {it["remedy"].splitlines()[0] for it in reports.results[name]["findings"]}
    assert advice.inner_text() in remedies
    for screen in SCREENS:
        page.set_viewport_size(screen)
        assert bottom(page.locator("h1")) < bottom(advice) <= screen["height"], screen


def test_blockers_come_before_risks_and_the_rest_below(show):
    page = show("faulty")
    assert page.locator("#todo .tag").all_text_contents() == ["blocker", "blocker", "risk"]
    sections = page.locator("section[id]").evaluate_all("all => all.map(it => it.id)")
    assert sections == ["todo", "cost", "addons", "warnings", "asked", "unchecked"]
    assert "shop/search" in page.locator("#cost table").first.inner_text()
    assert "serial=3" in page.locator("#asked").inner_text()


def test_a_clean_cluster_has_nothing_to_do(show):
    page = show("clean")
    assert (page.title(), page.locator("h1").inner_text()) == ("Ready: shop-prod", "Ready")
    assert page.locator("#todo, .will-hang, .may-hang, .not-reached").count() == 0
    assert page.locator("svg rect").count() == 9
    assert "Not asked: the nodes' own files" in page.locator("header").inner_text()


def test_a_run_without_a_verdict_says_why(show, reports):
    assert reports.results["refused"]["msg"] in show("refused").locator("#todo").inner_text()


@pytest.mark.parametrize("name", ["faulty", "route", *LARGE])
def test_each_finding_is_told_once(show, reports, name):
    text, result = show(name).inner_text("body"), reports.results[name]
    for part in [result, *result.get("route", [])]:
        for finding in part["findings"]:
            if finding["code"] != "check_incomplete":
                assert text.count(finding["message"]) == 1, finding["message"]


def test_the_route_has_its_steps(show, reports):
    steps = [it["to"] for it in reports.results["route"]["route"]]
    titles = show("route").locator(".route > li > h3").all_inner_texts()
    assert [re.search(r"1\.\d+", it)[0] for it in titles] == steps
    assert len(steps) == 3


@pytest.mark.parametrize("name", ["faulty", *LARGE])
def test_the_node_that_hangs_is_marked(show, reports, name):
    page, [cost] = show(name), reports.results[name]["cost"]
    assert page.locator("svg .may-hang").count() == any(it["may_hang"] for it in cost["batches"])
    hanging = [node for batch in cost["batches"] for node in batch["will_hang"]]
    rows = [it.split() for it in page.locator("svg .will-hang").all_text_contents()]
    assert [it[-3:] for it in rows] == [[node, "will", "hang"] for node in hanging] != []
    assert page.get_by_role("img", name=re.compile(f"{hanging[0]}.* will hang")).count() == 1
    assert page.locator("svg").bounding_box()["height"] < SCREENS[0]["height"]
    starts = page.locator("svg rect").evaluate_all("all => all.map(it => it.getBBox().x)")
    assert starts == sorted(starts) and starts[-1] > starts[0]
    listed = page.locator(".batches li").all_inner_texts()
    for batch, line in zip(cost["batches"], listed, strict=True):
        assert line.startswith(", ".join(batch["nodes"]))


@pytest.mark.parametrize("name", MARKED)
def test_markup_stays_text(show, reports, name):
    page = show(name)
    assert page.locator("script, img, i, [onerror], a:not([href^='#'])").count() == 0
    assert page.locator("style").count() == 1
    assert MARKUP in page.locator(".subject b").all_inner_texts() or name == "markup everywhere"
    assert MARKUP in page.locator(".reason").first.inner_text()
    assert name == "survey" or MARKUP in page.title()
    if name != "markup from the cluster":
        text = page.inner_text("body")
        for finding in reports.results["markup everywhere"]["findings"]:
            assert finding["message"] in text or finding["code"] == "check_incomplete"
        assert "<i>data-1" in "".join(page.locator("svg text").all_text_contents())


def test_the_policy_would_stop_a_script_or_a_request(browser, reports):
    slipped = "<script>document.title = 'ran'</script><img src='data:image/svg+xml,<svg/>'>"
    page, complaints = browser.new_page(), []
    page.on("console", lambda it: complaints.append(it.text))
    page.set_content(reports.pages["clean"].replace("<main>", f"<main>{slipped}"))
    assert page.title() == "Ready: shop-prod"
    assert ["Content Security Policy" in it for it in complaints] == [True, True]


def test_nodes_with_one_fault_tell_it_once(show, reports):
    todo = show("role").locator("#todo").inner_text()
    [finding] = [it for it in reports.results["node"]["findings"] if it["severity"] == "blocker"]
    assert todo.count(finding["message"]) == 1
    assert "On nodes app-1, app-2." in todo
    assert re.search(r"No route to the host\.[^.]+\.\s+On node app-3", todo)


def test_hundreds_of_nodes_leave_the_list_short_and_are_all_named(show):
    page = show("500 in the role")
    assert bottom(page.locator("#todo")) < 2 * SCREENS[0]["height"]
    names = set(re.findall(r"(?:alike|away)-\d+", page.inner_text("body")))
    assert len(names) == 500


def test_a_survey_has_the_worst_first_and_leads_to_each(show):
    page = show("survey")
    verdicts = page.locator(".survey .tag").all_text_contents()
    assert (
        verdicts
        == ["Not ready"] * 3 + ["Unsure", "Ready"]
        == page.locator("article h1").all_inner_texts()
    )
    target = page.get_by_role("link", name="clean", exact=True).get_attribute("href")
    assert page.locator(f"{target} h1").inner_text() == "Ready"


@pytest.mark.parametrize(
    "name", ["faulty", pytest.param("500 in a row", marks=pytest.mark.thorough)]
)
def test_paper_has_every_row_whole(show, name):
    def bare(text):
        return re.sub(r"\s|→", "", unicodedata.normalize("NFKC", text)).lower()

    page = show(name)
    page.emulate_media(media="print", color_scheme="dark")
    seen = page.evaluate(MEASURE)
    assert (seen["isDark"], seen["faint"]) == (False, [])
    rows = page.locator(".fault, tbody tr, dl > div, .batches li, .signature").all_inner_texts()
    rows += page.locator("svg g").all_text_contents()
    printed = PdfReader(io.BytesIO(page.pdf(format="A4")))
    sheets = "\n".join(bare(it.extract_text()) for it in printed.pages)
    assert [row for row in rows if bare(row) not in sheets] == []
