"""What happens to a tormented device. Each fault is a method that returns once the device should be coming back."""

import time

from soak.client import PAUSE, STALL, wait_until
from soak.excuses import Setback
from soak.samples import Runner


class Victim:
    def __init__(self, client, device):
        self.client = client
        self.device = device
        self.link = client.connect()
        self.disturbances = client.world.disturbances
        client.exposed_to(("outage", device))

    def reading(self, field):
        return next(each[field] for each in self.link.call("devices.list")["devices"] if each["name"] == self.device)

    def reaches(self, state):
        wait_until(lambda: self.reading("state") == state, f"{self.device} to be {state}")

    def order(self, method, success=True, **params):
        result = self.link.call(method, devices=[self.device], timeout_seconds=0, **params)
        if result["success"] != success:
            raise Setback("unsuccessful", result)

    def inject(self, fault, **params):
        self.link.call("sim.inject", device=self.device, fault=fault, timeout_seconds=0, **params)

    def command(self, verb, *words):
        return self.client.lab.command(verb, self.device, *words)

    def run(self):
        Runner(self.client, self.link).run(devices=[self.device])

    def may(self, *kinds):
        """From now until it has recovered, the device explains what these kinds of disturbance explain."""
        for kind in kinds:
            self.disturbances.begin(STALL if kind == "stall" else (kind, self.device))

    def linger(self):
        time.sleep(self.client.random.uniform(0, 0.2))

    def suffer(self, fault):
        if self.disturbances.active(("outage", self.device)):
            # A restart cut the last fault short.
            self.client.lab.replug(self.link, self.device)
            wait_until(lambda: self.link.call("initialize", devices=[self.device])["success"], "a fresh start")
        fault(self)
        self.reaches("ready")
        self.run()
        for kind in ("outage", "shutdown"):
            self.disturbances.end((kind, self.device))


def reset(victim):
    victim.order("reset", force=victim.client.random.random() < 0.5)


def clock(victim):
    victim.order("devices.set", clock=victim.client.random.choice(["low", "medium", "high", "max"]))


def shutdown(victim):
    victim.may("outage", "shutdown")
    victim.order("shutdown", force=victim.client.random.random() < 0.5)
    victim.linger()
    victim.order("initialize")


def hang(victim):
    victim.may("stall")
    before = victim.reading("faults")
    victim.inject("hang")
    victim.run()
    wait_until(lambda: victim.reading("faults") > before, "the hang to be noticed")


def bad_sensor(victim):
    victim.inject("bad_sensor")
    victim.linger()
    victim.inject("clear")


def unplug(victim):
    victim.may("outage")
    victim.inject("unplug")
    victim.reaches("missing")
    victim.linger()
    victim.inject("replug")


def wedge(victim):
    victim.may("outage", "stall")
    victim.inject("wedge")
    victim.reaches("failed")
    victim.inject("replug")


def overheat(victim):
    victim.may("outage")
    victim.inject("overheat")
    victim.reaches("recovering")
    # Left alone, it would be parked for 10 s.
    victim.client.lab.replug(victim.link, victim.device)


def external(victim):
    victim.may("outage", "stall")
    victim.inject("external")
    victim.reaches("external")
    victim.inject("clear")
    victim.order("initialize")


def fail_initialize(victim):
    victim.may("outage", "shutdown")
    victim.order("shutdown")
    victim.inject("fail_initialize")
    victim.order("initialize", success=False)
    victim.order("initialize")


def fail_shutdown(victim):
    victim.may("outage", "shutdown")
    victim.inject("fail_shutdown")
    victim.order("shutdown", success=False)
    victim.order("initialize")


def pull_stick(victim):
    victim.may("outage", "stall")
    victim.command("unplug")
    victim.reaches("missing")
    victim.command("replug")


def spoil_transfer(victim):
    victim.may("outage", "stall")
    choose = victim.client.random
    victim.command("fault", choose.choice(["stall", "timeout", "short", "error"]), choose.randint(1, 20))
    wait_until(lambda: victim.command("status")["faults_armed"] == 0, "the fault to strike")


def torment(client, device):
    """The role of the process that owns a device's faults. It deals them from a shuffled pack, paced by requests."""
    tallies = client.world.tallies
    while True:
        for fault in client.random.sample(client.lab.faults, len(client.lab.faults)):
            client.sit_out_restart()
            client.sit_out_pause()
            if client.play(lambda client, fault=fault: Victim(client, device).suffer(fault)):
                client.count(fault.__name__)
            due = tallies["requests"] + client.random.randrange(client.world.plan.fault_spacing)
            while tallies["requests"] < due and not client.active(PAUSE):
                time.sleep(0.05)


SIMULATED = [
    reset,
    clock,
    shutdown,
    hang,
    bad_sensor,
    unplug,
    wedge,
    overheat,
    external,
    fail_initialize,
    fail_shutdown,
]
EMULATED = [reset, clock, shutdown, pull_stick, spoil_transfer]
