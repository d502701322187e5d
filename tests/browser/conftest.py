import json
from dataclasses import dataclass

import pytest

from testbed import ControlPlane
from testbed.client import Json
from testbed.objects import jobs_denied, jobs_warned
from testbed.stock import stock_node

from . import chromium, shop
from .pages import MARKUP, enlarged, of_role, of_survey, with_markup


@dataclass
class Reports:
    """By name: each page, and the result that it is of."""

    pages: dict[str, str]
    results: dict[str, Json]


@pytest.fixture(scope="session")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    waivers = folder / "waivers.json"
    waivers.write_text(json.dumps([{"code": "policy_denied", "object": "*", "reason": MARKUP}]))
    pages, results = {}, {}
    with ControlPlane() as plane:

        def ask(name, *flags, **how):
            pages[name] = shop.check(plane, "--output=html", *flags, **how)
            results[name] = json.loads(shop.check(plane, "--output=json", *flags, **how))

        shop.build(plane.client)
        ask("clean")
        ask("unsure", "--read-only")
        shop.plant_faults(plane.client)
        ask("faulty")
        ask("route", ahead=3)
        ask("refused", "--drain-timeout=soon")
        root = stock_node(folder / "node")
        (root / "etc/default").mkdir()
        (root / "etc/default/kubelet").write_text("KUBELET_EXTRA_ARGS=--feature-gates=Absent=true")
        ask("node", "--checks=host", f"--host-root={root}")
        with jobs_warned(plane.client, MARKUP), jobs_denied(plane.client):
            ask("markup from the cluster", f"--waive={waivers}", context=MARKUP)
        shop.grow(plane.client.persistent())
        ask("500 nodes")

    faulty, node = results["faulty"], results["node"]
    results["500 in a row"] = enlarged(faulty)
    pages["500 in a row"] = of_role(results["500 in a row"], {})
    unreached = {"verdict": "blocked", "ready": False, "msg": "No route to the host."}
    pages["role"] = of_role(faulty, {"app-1": node, "app-2": node, "app-3": unreached})
    nodes = {f"alike-{number:03}": node for number in range(250)}
    for number in range(250):
        nodes[f"away-{number}"] = unreached | {"msg": f"No route to away-{number}."}
    pages["500 in the role"] = of_role(faulty, nodes)
    whole = results["markup from the cluster"] | {
        "route": results["route"]["route"],
        "suggested_waivers": results["unsure"]["suggested_waivers"],
        "not_asked": results["unsure"]["not_asked"],
    }
    results["markup everywhere"] = marked = with_markup(whole)
    nodes = {MARKUP: with_markup(node), MARKUP * 2: with_markup(unreached)}
    pages["markup everywhere"] = of_role(marked, nodes)
    clusters = {name: results[name] for name in ("clean", "unsure", "faulty", "refused")}
    pages["survey"] = of_survey(clusters | {MARKUP: marked})
    return Reports(pages, results)


@pytest.fixture(scope="session")
def browser():
    with chromium.launch() as running:
        yield running


@pytest.fixture
def show(browser, reports, tmp_path):
    """Opens a page from its file. It may ask for nothing more, and cause no complaint."""
    page, file = browser.new_page(), tmp_path / "report.html"
    requests, complaints = [], []
    page.on("request", lambda it: requests.append(it.url))
    page.on("console", lambda it: complaints.append(it.text))

    def show(name):
        file.write_text(reports.pages[name], encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert (requests, complaints) == ([file.as_uri()], [])
