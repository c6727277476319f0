"""A daemon with its devices, what they answer, and what can go wrong with them.

The `steady` device is never taken away, so a run that names no device must succeed. Each of the `tormented` has a
process that injects faults. Any client may start and stop the `contested`.
"""

import multiprocessing

from soak import faults
from support.coral import Rig
from support.daemon import Daemon
from support.delegate import emulated_outputs
from support.inference import simulated_outputs

# Killed clients leave handles behind, and the soak sees them expire.
FLAGS = ("--handle-expiry-seconds", 1)


class Lab:
    def __init__(self, daemon, devices):
        self.daemon = daemon
        # The allocator's default on two cores. With more, new arenas would look like growth for a long time.
        daemon.env["MALLOC_ARENA_MAX"] = "16"
        self.devices = devices
        self.steady, *self.tormented, self.contested = devices


class Simulator(Lab):
    faults = faults.SIMULATED
    clients, teams = 64, 2

    def __init__(self):
        super().__init__(Daemon(*FLAGS, "--simulate", 6, "--sim-time-scale", 0.1), [f"sim{i}" for i in range(6)])

    def install(self, model):
        return model.write(self.daemon.folder)

    def outputs(self, model, file, inputs):
        return simulated_outputs(file, inputs, [tensor.size for tensor in model.outputs])

    def replug(self, link, device):
        for fault in ("clear", "replug"):
            link.call("sim.inject", device=device, fault=fault, timeout_seconds=0)


class Corals(Lab):
    faults = faults.EMULATED
    # The emulator is slow, and broadcasts, which need nothing of it, would crowd the runs out.
    clients, teams = 12, 0

    def __init__(self):
        super().__init__(Rig(*FLAGS, sticks=4, mix_inputs=True, trace=False), [f"tpu{i}" for i in range(4)])
        # The processes share one connection to the emulator.
        self._turn = multiprocessing.Lock()

    def install(self, model):
        path = model.write(self.daemon.folder)
        self.daemon.emulator.add_model(path)
        return path

    def outputs(self, model, file, inputs):
        return emulated_outputs(model, *inputs)

    def command(self, verb, device, *words):
        with self._turn:
            return self.daemon.emulator.command(verb, self.devices.index(device), *words)

    def replug(self, link, device):
        for verb in ("clear", "replug"):
            self.command(verb, device)
