"""JSON-RPC batches and notifications."""

from soak.link import request
from soak.samples import Runner
from support.rpc import RpcError


def batches(client):
    runner = Runner(client, client.connect())
    link = runner.link
    for _ in range(4):
        inputs = {f"run {i}": runner.fresh_inputs() for i in range(client.random.randint(1, 20))}
        calls = {name: request("model.run", **runner.params(data)) for name, data in inputs.items()}
        calls |= {"status": request("status"), "unknown": request("no.such.method"), "bad": request("status", x=1)}
        unheard = [request("status"), request("model.run", **runner.params(runner.fresh_inputs(), encoding="shared"))]
        batch = [call | {"id": name} for name, call in calls.items()] + unheard
        link.post(client.random.sample(batch, len(batch)))

        answer = link.read()
        if answer is None:
            raise ConnectionError
        if not isinstance(answer, list):
            raise RpcError(answer["error"])
        assert sorted(reply["id"] for reply in answer) == sorted(calls)
        replies = {reply["id"]: reply for reply in answer}
        assert (replies["unknown"]["error"]["code"], replies["bad"]["error"]["code"]) == (-32601, -32602)
        for name, data in inputs.items():
            if "error" in replies[name]:
                raise RpcError(replies[name]["error"])
            runner.check(replies[name]["result"], data)


def notifications(client):
    runner = Runner(client, client.connect())
    for _ in range(8):
        inputs = runner.fresh_inputs()
        result = runner.link.call("model.run", **runner.params(inputs, encoding="shared"))
        runner.check(result, inputs)
        leases = [tensor["lease"] for tensor in result["outputs"]]
        assert runner.link.call("memory.release", leases=leases)["released"] == 0, "a notification had no effect"
