"""The chart's monitoring objects, against a real Prometheus that scrapes the chart's pod."""

import json
import re
from urllib.parse import urlencode

import pytest

import unjam
from unjam_client import Client

from .processes import eventually, fetch, run, running

PORT = 9090


@pytest.fixture(scope="module")
def monitored(new_release):
    release, on = new_release(), {"enabled": True}
    release.apply(insecure=True, serviceMonitor=on, alerts=on, dashboard=on)
    return release


@pytest.fixture(scope="module")
def rules(monitored, tmp_path_factory):
    file = tmp_path_factory.mktemp("rules") / "rules.json"
    file.write_text(json.dumps(monitored.get("prometheusrule/unjam")["spec"]))
    return file


@pytest.fixture(scope="module")
def scraped(monitored, new_pod, rules):
    """A pod that decodes jammed frames while Prometheus watches, set up as the Operator would."""
    monitor = monitored.get("servicemonitor/unjam")["spec"]
    selector = ",".join(map("=".join, monitor["selector"]["matchLabels"].items()))
    [service] = monitored.get("services", f"--selector={selector}")["items"]
    [endpoint] = monitor["endpoints"]
    [port] = (port for port in service["spec"]["ports"] if port["name"] == endpoint["port"])
    pod = new_pod(monitored)
    target = {
        "targets": [f"127.0.0.1:{pod.port(port['targetPort'])}"],
        "labels": {"namespace": monitored.namespace, "pod": "first"},
    }
    job = {
        "job_name": service["metadata"]["name"],
        "metrics_path": endpoint["path"],
        "scrape_interval": "1s",
        "static_configs": [target],
    }
    config = rules.with_name("prometheus.json")
    config.write_text(json.dumps({"rule_files": [str(rules)], "scrape_configs": [job]}))
    flags = f"--config.file={config}", f"--web.listen-address=127.0.0.1:{PORT}"
    storage = f"--storage.tsdb.path={rules.with_name('data')}"
    with pod.running(), running(rules.with_name("log"), "prometheus", *flags, storage):
        with Client("127.0.0.1:50051") as client:
            frame = unjam.simulate(chips_per_bit=128, bit_count=100, user_count=4, rank=1).frame
            for count in (1, 2):  # a rate needs two scrapes
                assert client.receive(frame).jamming.detected
                eventually(lambda count=count: query(f"sum(unjam_calls_total) == {count}"))
        yield pod


def query(expression):
    answer = json.loads(fetch(PORT, "/api/v1/query?" + urlencode({"query": expression})))
    return answer["data"]["result"]


def test_promtool_passes_the_metrics(scraped):
    run("promtool", "check", "metrics", input=fetch(scraped.port("http"), "/metrics"))


def test_every_query_of_the_dashboard_finds_data(monitored, scraped):
    dashboard = json.loads(monitored.get("configmap/unjam-dashboard")["data"]["unjam.json"])
    variables = {"$__rate_interval": "5m"}

    def expand(expression):
        return re.sub(r"\$\w+", lambda name: variables[name[0]], expression)

    for variable in dashboard["templating"]["list"][1:]:
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        variables[f"${variable['name']}"] = query(expand(series))[0]["metric"][label]
    targets = [target for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert targets
    for target in targets:
        found = query(expand(target["expr"]))
        assert found, target["expr"]
        assert found[0]["value"][1] != "NaN", target["expr"]
        assert set(re.findall(r"{{(\w+)}}", target["legendFormat"])) <= set(found[0]["metric"])


def test_the_alerts_read_series_that_the_server_has(rules, scraped):
    run("promtool", "check", "rules", "--lint-fatal", rules)
    [group] = json.loads(rules.read_text())["groups"]
    for rule in group["rules"]:
        selectors = re.findall(r"unjam_\w+{.*?}", rule["expr"])
        assert selectors
        for selector in selectors:
            assert query(selector.replace('code="resource_exhausted"', 'code="ok"')), selector


# Each series as promtool writes it: "0+60x30" starts at 0 and rises by 60 a minute, 30 times.
HEALTHY = {
    "unjam_ready{": "1+0x30",
    'unjam_calls_total{code="resource_exhausted",': "0+2x30",
    'unjam_frames_total{outcome="internal",': "0+0x30",
    'unjam_frame_seconds_bucket{le="1",': "0+98x30",
    'unjam_frame_seconds_bucket{le="5",': "0+100x30",
    'unjam_frame_seconds_bucket{le="+Inf",': "0+100x30",
    'unjam_lock_frames_total{state="locked",': "0+95x30",
    'unjam_lock_frames_total{state="unlocked",': "0+5x30",
    'unjam_jammer_frames_total{kind="none",': "0+60x30",
    'unjam_jammer_frames_total{kind="tones",': "0+40x30",
}
IDLE = {series: "0+0x30" for series in HEALTHY if "ready" not in series}


@pytest.mark.parametrize(
    ("alert", "changes"),
    [
        (None, {}),
        (None, IDLE),
        ("UnjamDown", {"unjam_ready{": "0+0x30"}),
        ("UnjamDown", {"unjam_ready{": "1 1 stale"}),
        ("UnjamOverloaded", {'unjam_calls_total{code="resource_exhausted",': "0+10x30"}),
        ("UnjamSlow", {'unjam_frame_seconds_bucket{le="1",': "0+50x30"}),
        ("UnjamLossOfLock", {'unjam_lock_frames_total{state="unlocked",': "0+20x30"}),
        ("UnjamJamming", {'unjam_jammer_frames_total{kind="sweep",': "0+20x30"}),
        ("UnjamFaults", {'unjam_frames_total{outcome="internal",': "0+0x15 1+0x15"}),
    ],
)
def test_each_trouble_fires_its_own_alert_and_no_other(monitored, rules, tmp_path, alert, changes):
    ours = f'namespace="{monitored.namespace}", job="unjam-headless"}}'
    inputs = [{"series": name + ours, "values": row} for name, row in (HEALTHY | changes).items()]
    firing = {
        "expr": 'count by (alertname, namespace, job) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="{alert}", {ours}', "value": 1}] if alert else [],
    }
    case = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(rules)], "tests": [case]}))
    run("promtool", "test", "rules", tmp_path / "test.json")
