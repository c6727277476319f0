import json
import subprocess
from pathlib import Path

from support.daemon import Daemon
from support.inference import Loaded
from support.models import Model, Tensor
from support.tfdbg import Recorder, Recording

FLAGS = "--simulate", 2, "--sim-time-scale", 0, "--host-index", 7


def test_tensorflow_lists_all_of_a_merged_recording_of_two_daemons(tensorflow_python, tmp_path):
    """The daemons have the same host name and index, so every name and id collides."""
    shared = Model("shared", outputs=[Tensor((1, 2, 3, 4), "int8"), Tensor((1, 64), "float16")])
    labels = []
    for host in "a", "b":
        with Daemon(*FLAGS) as daemon, Recorder(daemon, tmp_path / host) as recorder:
            daemon.call("initialize")
            for model in shared, Model(f"only_on_{host}"):
                loaded = Loaded(daemon.connect(), model)
                for device in "sim0", "sim1":
                    loaded.run(devices=[device])
                    labels.append(f"{model.name}@{loaded.description['sha256'][:12]}")
            recorder.stop()
    report = daemon.tpuctl_json("debug", "merge", "out", "a", "b", cwd=tmp_path)
    devices = [[device["device_id"], device["device_name"]] for device in report["devices"]]

    script = Path(__file__).with_name("read_with_tensorflow.py")
    found = json.loads(subprocess.check_output([tensorflow_python, "-I", script, tmp_path / "out"]))
    assert found["devices"] == sorted(devices) and len({name for _, name in devices}) == 4
    assert [(each["op_type"], each["graph"]) for each in found["executions"]] == [(label, label) for label in labels]
    assert [each["devices"][0] for each in found["executions"]] == [devices[i][1] for i in (0, 1, 0, 1, 2, 3, 2, 3)]

    written = Recording(tmp_path / "out")
    assert [each["summaries"] for each in found["executions"]] == [each["summaries"] for each in written.executions]
    assert found["shapes"] == list(map(list, written.shapes)) and len(written.shapes) == 12
