"""A report's sums, prices and formats."""

import csv
import io
import random

import pytest
from rich.console import Console

from gcd.cli.render.report import data, page, table
from gcd.cloud.estimates import estimate
from gcd.core.model.reasons import Reason
from gcd.core.model.refs import Ref
from gcd.core.model.verdict import Verdict
from gcd.inspect.report import volumes
from gcd.inspect.report.model import STATES, ClusterWaste, Money, Report, Waste
from gcd.inspect.report.waste import WasteFinder
from gcd.inspect.timeline import Timeline
from gcd.inspect.verdict_items import Listing
from gcd.policy.schema import Config
from gcd.policy.volumes import Volumes
from tests.support.browser import chromium

EBS, GCE, AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
MARKUP = '"><img src=http://127.0.0.1:1/x></svg><script>1</script>[red]\x1b[2J\u202eé'


def waste(namespace, policy="p", cost=None, state="due", gib=0):
    uid = str(random.random())
    return Waste(Ref("Disk", "", "d"), uid, namespace, policy, state, gib, cost and Money(*cost))


def drawn(report, width=80):
    out = Console(file=io.StringIO(), markup=False, highlight=False, width=width)
    table.draw(out, report)
    return out.file.getvalue()


@pytest.mark.parametrize(
    ("provisioner", "parameters", "cost"),
    [
        (EBS, {}, 8.0),
        (EBS, {"Type": "gp3", "iops": "4000", "throughput": "250"}, 18.0),
        (EBS, {"type": "io1", "iopsPerGB": "10"}, 77.5),
        (EBS, {"type": "gp9"}, None),
        ("kubernetes.io/aws-ebs", {}, None),
        (GCE, {"type": "pd-ssd", "replication-type": "regional-pd"}, 34.0),
        (AZURE, {"skuName": "standard_lrs"}, 5.89),
        ("rbd.csi.ceph.com", {"type": "gp3"}, None),
    ],
)
def test_a_storage_class_prices_100_gib(provisioner, parameters, cost):
    storage_class = {"provisioner": provisioner, "parameters": parameters}
    assert estimate(storage_class, 100, []) == (cost and (cost, "USD"))


def test_the_configs_own_prices_count():
    own = Volumes.model_validate({"currency": "EUR", "prices": {"gp3": {"gib": 0.5}}})
    assert estimate({"provisioner": EBS}, 9.5, [own]) == (5.0, "EUR")
    assert estimate({"provisioner": EBS, "parameters": {"type": "gp2"}}, 10, [own]) is None
    assert estimate({"provisioner": GCE}, 100, [own]) == (4.0, "USD")


@pytest.mark.parametrize(
    "details",
    [
        {"monthlyCost": "=1+1", "currency": "USD", "gib": [], "lastClaim": 5},
        {"monthlyCost": -5, "currency": "USD"},
        {"monthlyCost": 1e308, "currency": "USD"},
        {"monthlyCost": 5, "currency": "<b>", "persistentVolume": {}},
    ],
)
def test_a_published_price_that_is_none_is_unpriced(details):
    disk = Ref("Disk", "", "d")
    verdict = Verdict(disk, "d", "v1", "p", None, "wait", Reason.GRACE, "", details=details)
    finder = WasteFinder(Listing([verdict], {disk: Timeline()}, Config(), 0.0))
    assert finder.waste(volumes.Volumes(), {}) == [Waste(disk, "d", "", "p", "waiting")]


def test_every_breakdown_adds_up_to_the_total():
    rng = random.Random(1)
    costs = [None, (1, "USD"), (1234, "USD"), (999, "EUR")]
    choices = (["", "a", "b"], "pq", costs, STATES)
    clusters = [
        ClusterWaste(name, waste=[waste(*map(rng.choice, choices)) for _ in range(100)])
        for name in "xy"
    ]
    every = [each.monthly_cost for cluster in clusters for each in cluster.waste]
    document = data.document(Report(clusters, 0.0))
    for currency in ("USD", "EUR"):
        expected = sum(c.cents for c in every if c and c.currency == currency) / 100
        items = [x["monthlyCost"] for x in document["items"] if x["currency"] == currency]
        assert document["total"]["monthlyCosts"][currency] == expected == pytest.approx(sum(items))
        for part in ("namespaces", "policies"):
            own = [x["monthlyCosts"].get(currency, 0) for x in document[part]]
            assert sum(own) == pytest.approx(expected)
    for part in ("items", "namespaces", "policies"):
        assert sum(x[state] for x in document[part] for state in STATES) == 200
        assert sum(x["unpriced"] for x in document[part]) == every.count(None)


def test_what_is_unknown_is_never_zero():
    unpriced = Report([ClusterWaste("x", waste=[waste("a", gib=5)])], 0.0)
    for text in (drawn(unpriced), page.as_html(unpriced)):
        assert "unpriced" in text and "0.00" not in text and "USD" not in text
    unread = Report([ClusterWaste("x", error="refused")], 0.0)
    assert data.document(unread)["total"] is None
    for text in (drawn(unread), page.as_html(unread)):
        assert "nothing is known" in text and "No waste" not in text


def test_no_cell_is_a_formula():
    rng = random.Random(2)
    texts = [
        "".join(rng.choices('=+-@\uff1d\t\r\n ";,a', k=rng.randrange(1, 6))) for _ in range(500)
    ]
    clusters = [ClusterWaste(x, waste=[waste(x, x)], notes=[x]) for x in texts]
    text = data.as_csv(Report([*clusters, *(ClusterWaste(x, error=x) for x in texts)], 0.0))
    assert len(list(csv.reader(io.StringIO(text)))) == 1001
    for delimiter in ",;":
        for line in text.splitlines():
            for cell in line.split(delimiter):
                assert not cell.lstrip(' "').startswith((*"=+-@", "\uff1d")), line


def test_a_long_table_is_cut_and_its_total_is_not():
    many = [waste(f"n{n}", cost=(100 * n, "USD")) for n in range(1, 61)]
    text = drawn(Report([ClusterWaste("x", waste=many)], 0.0), width=20)
    assert text.splitlines()[1].split() == ["n60", "p", "1", "1", "60.00", "USD"]
    assert "and 10 more rows" in " ".join(text.split()) and "about 1,830.00 USD" in text


def test_the_page_is_whole_and_text_stays_text(tmp_path):
    found = [waste(MARKUP, MARKUP, (1000, "USD")), waste("shop", cost=(4000, "USD"))]
    clusters = [ClusterWaste(MARKUP, MARKUP, found, [MARKUP]), ClusterWaste("far", error=MARKUP)]
    report = Report(clusters, 0.0)
    text = drawn(report)
    assert "[red]\\x1b[2J" in text and all(map(str.isprintable, text.split("\n")))
    path = tmp_path / "report.html"
    path.write_text(page.as_html(report), encoding="ascii")

    with chromium() as browser:
        tab, requests = browser.new_page(viewport={"width": 400, "height": 800}), []
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(path.as_uri())
        assert requests == [path.as_uri()]
        assert tab.locator("script, img, link, a").count() == 0
        gaps = tab.locator(".gaps").inner_text()
        assert "far could not be read" in gaps and "<script>1</script>" in gaps
        bars = tab.get_by_role("img", name="Monthly cost by namespace").locator("rect").all()
        dear, cheap = (bar.bounding_box()["width"] for bar in bars)
        assert dear == pytest.approx(4 * cheap, rel=0.01)
        assert tab.evaluate("document.documentElement.scrollWidth") == 400
