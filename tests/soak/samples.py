"""The models that the clients run, and how they run them."""

import dataclasses

from support.models import Model, Tensor

# Their tensors are alike, so that only the bytes tell one's result from another's.
SMALL = [Model(f"small{i}", [Tensor((1, 8, 8, 3))], [Tensor((1, 40))]) for i in range(6)]
PAIR = Model("pair", [Tensor((1, 16)), Tensor((1, 4, 4, 3))], [Tensor((1, 8)), Tensor((1, 72))])
# Its inline requests and replies are large enough to leave the event loop.
LARGE = Model("large", [Tensor((1, 128, 128, 3))], [Tensor((1, 12_000))], parameter_bytes=100_000)
CAMERAS = [dataclasses.replace(SMALL[0], name=f"camera{i}") for i in range(4)]


class Sample:
    def __init__(self, model, lab):
        self.model = model
        self.path = lab.install(model)
        self.file = self.path.read_bytes()


class Runner:
    """A sample, loaded through a link. Every result is compared with the lab's oracle."""

    def __init__(self, client, link, sample=None):
        self.client = client
        self.link = link
        self.sample = sample or client.random.choice(client.world.small)
        with self.sample.path.open("rb") as file:
            self.handle = link.call("model.load", fds=[file.fileno()], name=self.sample.model.name)["model"]

    def fresh_inputs(self):
        return [self.client.random.randbytes(tensor.size) for tensor in self.sample.model.inputs]

    def params(self, inputs, form="base64", **more):
        specs = self.sample.model.inputs
        tensors = [self.link.tensor(spec.shape, data, form) for spec, data in zip(specs, inputs, strict=True)]
        return {"model": self.handle, "inputs": tensors, "timeout_seconds": 0} | more

    def expected(self, inputs):
        return self.client.lab.outputs(self.sample.model, self.sample.file, inputs)

    def check(self, result, inputs):
        outputs = [self.link.fetch(tensor) for tensor in result["outputs"]]
        assert outputs == self.expected(inputs), f"{result['device']} gave a wrong result for {self.sample.model.name}"
        self.client.count("inferences")

    def run(self, count=1, form="base64", **more):
        """All are in flight at once. Returns their inputs."""
        batch = [self.fresh_inputs() for _ in range(count)]
        calls = [self.link.send("model.run", **self.params(inputs, form, **more)) for inputs in batch]
        for call, inputs in zip(calls, batch, strict=True):
            result = self.link.result(call)
            assert result["device"] in more.get("devices", self.client.lab.devices), result["device"]
            self.check(result, inputs)
        return batch

    def unload(self):
        assert self.link.call("model.unload", model=self.handle)["success"]
