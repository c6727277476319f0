"""The product's own clients: tpuctl, and the drop-in libedgetpu."""

import json
import os
import tempfile

from soak.excuses import Setback
from support.delegate import operator_of
from support.interpreter import Interpreter, load_delegate, open_library
from support.programs import LIBEDGETPU
from support.rpc import RpcError

# In seconds. The conductor gives up long before.
FOR_EVER = "3600"


def tpuctl(client):
    def ask(*words):
        done = client.lab.daemon.tpuctl("--json", *words, timeout=None)
        client.count("requests")
        answer = json.loads(done.stdout)
        if done.returncode != 0:
            raise RpcError(answer.get("error", answer))
        return answer

    assert [device["name"] for device in ask("list")["devices"]] == client.lab.devices
    sample = client.random.choice(client.world.small)
    data = client.random.randbytes(sample.model.inputs[0].size)
    with tempfile.NamedTemporaryFile(dir=client.lab.daemon.folder) as file:
        file.write(data)
        file.flush()
        result = ask("run", sample.path, file.name, "--timeout", FOR_EVER)
    outputs = [bytes(tensor["values"]) for tensor in result["outputs"]]
    assert outputs == client.lab.outputs(sample.model, sample.file, [data]), "tpuctl gave a wrong result"


def libedgetpu(client):
    """It hides restarts and evictions, so only a ban may fail an invoke."""
    waits = dict.fromkeys(["TPUD_START_TIMEOUT", "TPUD_INVOKE_TIMEOUT"], FOR_EVER)
    os.environ.update(waits, TPUD_SOCKET=str(client.lab.daemon.socket), TPUD_ALLOW_SIMULATED="1")
    model, library = client.random.choice(client.world.small).model, open_library(LIBEDGETPU)
    operator = operator_of(model)
    delegate = load_delegate(library)
    interpreter = Interpreter(*operator).apply(delegate)
    try:
        interpreter.allocate()
        for _ in range(32):
            data = client.random.randbytes(model.inputs[0].size)
            client.count("requests")
            assert interpreter.invoke(data) == client.lab.outputs(model, operator[0], [data]), "a wrong invoke"
            client.count("inferences")
    except RuntimeError as error:
        raise Setback("model_hangs" if "the model is refused" in str(error) else "failed invoke", error) from None
    finally:
        interpreter.close()
        library.tflite_plugin_destroy_delegate(delegate)
