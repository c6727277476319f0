"""tpuctl metrics, its unit, the alert rules and the dashboard."""

import contextlib
import http.client
import json
import re
import shutil
import signal
import socket
import subprocess
import urllib.parse
from pathlib import Path

import pytest
from support.daemon import wait_until
from support.inference import Loaded
from support.models import Model
from support.process_name import process_called
from support.programs import BUILD, SOURCE, TPUCTL
from support.rpc import PATIENCE, refused

ALERTS = SOURCE / "monitoring/alerts.yml"
DASHBOARD = SOURCE / "monitoring/dashboard.json"

needs_prometheus = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="Prometheus is not installed"
)


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(dict(pairs)) == len(pairs), "a series appears twice"
    return {series: float(value) for series, value in pairs}


def request(port, path="/metrics", method="GET", **more):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)) as connection:
        connection.request(method, path, **more)
        response = connection.getresponse()
        return response.status, response.read().decode()


def is_up(port):
    return samples(request(port)[1])["tpud_up"] == 1


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def exporter(daemon):
    """Gives its port."""
    with running(TPUCTL, "metrics", "--listen", "0", env=daemon.env, stdout=subprocess.PIPE) as process:
        yield int(re.fullmatch(r"Serving http://127\.0\.0\.1:(\d+)/metrics\n", process.stdout.readline())[1])


@pytest.fixture
def eventful(ready):
    """A daemon that has something to say in every metric, some of it about a process with an awkward name."""
    daemon = ready(2)
    daemon.inject("sim1", "unplug")
    with process_called(b'a"}\\\n\xff'):
        model = Loaded(daemon.connect(), Model())
    for seed in range(3):
        model.run(seed)
    with refused("UNAVAILABLE"):
        model.run(devices=["sim1"])
    daemon.model = model
    return daemon


def test_the_figures_are_those_of_what_happened(eventful):
    found = samples(eventful.tpuctl("metrics").stdout)
    expected = {
        "tpud_up": 1,
        "tpud_devices_ready": 1,
        'tpud_device_state{device="sim1",state="missing"}': 1,
        'tpud_device_state{device="sim1",state="ready"}': 0,
        'tpud_inferences_total{device="sim0",result="ok"}': 3,
        'tpud_parameter_uploads_total{device="sim0"}': 1,
        'tpud_inference_duration_seconds_count{device="sim0",phase="upload"}': 1,
        'tpud_inference_duration_seconds_bucket{device="sim0",phase="device",le="+Inf"}': 3,
        'tpud_runs_dropped_total{reason="no_device"}': 1,
    }
    assert {series: found[series] for series in expected} == expected
    assert 'tpud_device_temperature_celsius{device="sim0"}' in found
    assert 'tpud_device_temperature_celsius{device="sim1"}' not in found
    assert any(series.endswith(r'process="a\"}\\\\n' + '\ufffd"}') for series in found)


def test_a_hang_shows_in_the_queue_and_then_as_a_failure_and_a_reset(eventful):
    model = eventful.model
    eventful.inject("sim0", "hang")
    started = [model.start(seed) for seed in range(5)]
    with refused("DEADLINE_EXCEEDED"):
        model.run(timeout_seconds=0.001)
    # The device holds one or two of them, and none while it recovers.
    assert model.connection.call("metrics.read")["waiting"] in (3, 4, 5) or model.connection.answered(started[0][0])
    for each in started:
        model.finish(each)
    found = samples(eventful.tpuctl("metrics").stdout)
    assert found['tpud_inferences_total{device="sim0",result="failed"}'] == 1
    assert found['tpud_device_resets_total{device="sim0",reason="stalled"}'] == 1
    assert found['tpud_runs_dropped_total{reason="abandoned"}'] == 1
    assert found["tpud_queue_depth"] == 0


def test_scrapes_cause_no_usb_traffic(coral):
    rig = coral(start="warm").initialize()
    with exporter(rig) as port:
        before = len(rig.emulator.trace())
        scrapes = 200
        assert "tpud_device_temperature_celsius{" in [request(port)[1] for _ in range(scrapes)][-1]
        # The daemon's own telemetry goes on meanwhile, at a few transfers a second.
        assert len(rig.emulator.trace()) - before < scrapes


def test_it_reports_a_daemon_that_is_away_restarted_or_frozen(make_daemon):
    daemon = make_daemon("--simulate", 1)
    done = daemon.tpuctl("metrics")
    assert (done.returncode, samples(done.stdout)) == (3, {"tpud_up": 0})
    with exporter(daemon) as port:
        assert not is_up(port)
        daemon.start()
        wait_until(lambda: is_up(port))
        daemon.restart()
        wait_until(lambda: is_up(port))
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: not is_up(port))
        finally:
            daemon.process.send_signal(signal.SIGCONT)
        wait_until(lambda: is_up(port))


def test_the_server_refuses_what_is_no_scrape_and_outlasts_a_crowd(daemon):
    with exporter(daemon) as port:
        assert request(port, "/")[0] == 404
        assert request(port, method="DELETE")[0] == 501
        assert request(port, headers={"Content-Length": "100000"})[0] == 413
        with contextlib.suppress(ConnectionError):
            assert request(port, headers={"Padding": "x" * 9000})[0] == 400
        with contextlib.ExitStack() as crowd:
            for _ in range(150):
                crowd.enter_context(socket.create_connection(("127.0.0.1", port)))
        wait_until(lambda: is_up(port))
        taken = daemon.tpuctl("metrics", "--listen", f"127.0.0.1:{port}")
        assert taken.returncode == 1 and "in use" in taken.stderr


@pytest.mark.parametrize("address", ["", "http", "70000", ":9780", "::1", "127.0.0.1:"])
def test_a_bad_address_is_a_usage_error(make_daemon, address):
    done = make_daemon().tpuctl("metrics", "--listen", address)
    assert done.returncode == 2 and "--listen" in done.stderr


def test_the_dashboard_the_alerts_and_the_manual_name_only_metrics_that_exist(eventful):
    text = eventful.tpuctl("metrics").stdout
    exported = {series.partition("{")[0] for series in samples(text)}
    families = set(re.findall(r"# TYPE (\w+)", text))

    def named_in(path):
        return set(re.findall(r"\btpud_\w+", path.read_text()))

    assert set() < named_in(DASHBOARD) <= exported
    assert set() < named_in(ALERTS) <= exported
    assert families <= named_in(SOURCE / "docs/monitoring.md") <= families | exported


def test_the_unit_is_confined_and_pulls_nothing_in(tmp_path):
    text = (BUILD / "systemd/tpud-exporter.service").read_text()
    assert not re.search(r"(?m)^(Requires|Wants|BindsTo|PartOf|Upholds)=", text)
    unit = tmp_path / "tpud-exporter.service"
    unit.write_text(re.sub(r"(?m)^ExecStart=\S*", f'ExecStart="{TPUCTL}"', text))
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=20", unit], check=True)


@needs_prometheus
def test_promtool_accepts_the_metrics_and_the_rules(eventful):
    subprocess.run(["promtool", "check", "metrics"], input=eventful.tpuctl("metrics").stdout.encode(), check=True)
    subprocess.run(["promtool", "check", "rules", ALERTS], check=True)
    subprocess.run(["promtool", "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)


@needs_prometheus
def test_a_real_prometheus_scrapes_it_and_answers_the_dashboard(eventful, tmp_path):
    def query(expression):
        status, body = request(web, "/api/v1/query?" + urllib.parse.urlencode({"query": expression}))
        assert status in (200, 503), body
        return json.loads(body)["data"]["result"] if status == 200 else []

    def answers(expression):
        eventful.model.run()
        return query(expression)

    with exporter(eventful) as port:
        job = {"job_name": "tpud", "scrape_interval": "1s", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
        (tmp_path / "prometheus.yml").write_text(json.dumps({"rule_files": [str(ALERTS)], "scrape_configs": [job]}))
        flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0"]
        log = tmp_path / "log"
        with log.open("w") as stderr, running("prometheus", *flags, cwd=tmp_path, stderr=stderr):
            web = int(wait_until(lambda: re.search(r'"Listening on" address=127.0.0.1:(\d+)\s', log.read_text()))[1])
            wait_until(lambda: answers("tpud_up == 1"), "the first scrape")
            eventful.call("reset", devices=["sim0"])
            for panel in json.loads(DASHBOARD.read_text())["panels"]:
                for target in panel["targets"]:
                    expression = re.sub(r"\$(instance|device)", ".*", target["expr"]).replace("$__rate_interval", "5m")
                    wait_until(lambda expression=expression: answers(expression), expression)
