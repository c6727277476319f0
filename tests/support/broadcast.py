"""Members of broadcast groups, each on a connection of its own."""

from support.rpc import RpcError


class Pending:
    """A call that the daemon has taken in."""

    def __init__(self, connection, method, params):
        self.connection = connection
        self.call = connection.send(method, **params)
        connection.call("status")

    def waiting(self):
        return not self.connection.answered(self.call)

    def data(self):
        return self.connection.result(self.call)["data"]

    def values(self):
        return self.data()["values"]

    def error(self):
        try:
            data = self.data()
        except RpcError as error:
            return error
        raise AssertionError(f"the call succeeded, with {data}")


class Member:
    """`defaults` are parameters for all its calls."""

    def __init__(self, daemon, device, group_size=2, group_key=1, **defaults):
        self.connection = daemon.connect()
        self.defaults = {"device": f"sim{device}", "group_size": group_size, "group_key": group_key} | defaults

    def send(self, values=(1, 2, 3), key=1, **params):
        tensor = {"dtype": "int32", "shape": [len(values)], "values": list(values)}
        return self._start("collective.bcast_send", key, {"input": tensor} | params)

    def receive(self, key=1, **params):
        return self._start("collective.bcast_recv", key, {"dtype": "int32", "shape": [3]} | params)

    def _start(self, method, key, params):
        return Pending(self.connection, method, self.defaults | {"instance_key": key} | params)
