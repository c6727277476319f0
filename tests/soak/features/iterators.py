"""Random datasets, read through shards and compared with the same steps on a list."""

import tempfile

import numpy
from soak.link import pack
from support.iterators import stage
from support.rpc import RpcError

WIDTH = 6


class Recipe:
    """`elements` has the values of each element of the dataset that `stages` describes."""

    def __init__(self, choose, source, dtype, shape, elements):
        self.stages, self.dtype, self.shape, self.elements = [source], dtype, shape, elements
        for step in choose.sample([self.skip, self.take, self.repeat, self.cast, self.batch, self.pool], 3):
            step(choose.randint(1, 3))
        # The order of a shuffle is not documented, so it comes last and is checked as a permutation.
        self.shuffled = choose.random() < 0.2
        if self.shuffled:
            self.stages.append(stage("shuffle", seed=choose.randrange(100)))

    def skip(self, count):
        self.stages.append(stage("skip", count=count))
        self.elements = self.elements[count:]

    def take(self, scores):
        self.stages.append(stage("take", count=20 * scores))
        self.elements = self.elements[: 20 * scores]

    def repeat(self, count):
        self.stages.append(stage("repeat", count=count))
        self.elements = self.elements * count

    def cast(self, _):
        self.stages.append(stage("cast", dtype="int32"))
        self.dtype = "int32"

    def batch(self, size):
        self.stages.append(stage("batch", batch_size=size))
        self.elements = [sum(self.elements[i : i + size], []) for i in range(0, len(self.elements), size)]
        self.shape = [-1, *self.shape]

    def pool(self, threads):
        self.stages.append(stage("private_thread_pool", num_threads=threads))


def read_back(client, link, recipe, fds=()):
    devices = [client.pick_device() for _ in range(client.random.randint(1, 3))]
    made = link.call("iterator.create", devices=devices, output_types=[recipe.dtype], output_shapes=[recipe.shape])
    most = client.random.choice([None, None, 4])
    start = made | {"dataset": recipe.stages, "max_buffer_size": 1000 if most else client.random.choice([0, 1, 8])}
    for _ in range(client.random.randint(1, 2)):
        started = link.call("iterator.init", fds=fds, timeout_seconds=0, **start)
        assert started["elements"] == len(recipe.elements), (started, recipe.stages)

    reader = client.connect()
    get = made | {"incarnation_id": started["incarnation_id"], "max_elements": most, "timeout_seconds": 0}
    shards = [[] for _ in devices]
    unfinished = set(range(len(devices)))
    while unfinished:
        params = get | {"encoding": client.pick_encoding()}
        turns = sorted(unfinished) * 4
        calls = [reader.send("iterator.get_next_from_shard", shard_num=shard, **params) for shard in turns]
        for shard, call in zip(turns, calls, strict=True):
            try:
                result = reader.result(call)
            except RpcError as error:
                if error.status != "OUT_OF_RANGE":
                    raise
                unfinished.discard(shard)
                continue
            data = reader.fetch(result["components"][0])
            size = len(data) // result["count"]
            shards[shard] += [data[i : i + size] for i in range(0, len(data), size)]

    expected = [pack(recipe.dtype, element) for element in recipe.elements]
    if recipe.shuffled:
        assert sorted(sum(shards, [])) == sorted(expected), f"wrong elements from {recipe.stages}"
    else:
        assert shards == [expected[i :: len(shards)] for i in range(len(shards))], (
            f"wrong elements from {recipe.stages}"
        )
    client.count("elements", len(expected))
    if client.random.random() < 0.8:
        assert link.call("iterator.delete", **made)["success"]


def random_rows(client):
    rows = client.random.randint(1, 60)
    return numpy.frombuffer(client.random.randbytes(rows * WIDTH), "uint8").reshape(rows, WIDTH)


def range_iterator(client):
    start, step = client.random.randrange(1000), client.random.randint(1, 5)
    source = stage("range", start=start, stop=start + 100, step=step)
    elements = [[number] for number in range(start, start + 100, step)]
    read_back(client, client.connect(), Recipe(client.random, source, "int64", [], elements))


def memory_iterator(client):
    link, rows = client.connect(), random_rows(client)
    source = stage("tensor_slices", tensors=[link.tensor(rows.shape, rows.tobytes(), client.pick_encoding())])
    read_back(client, link, Recipe(client.random, source, "uint8", [WIDTH], rows.tolist()))


def file_iterator(client):
    rows = random_rows(client)
    with tempfile.TemporaryFile(dir=client.lab.daemon.folder) as file:
        numpy.save(file, rows)
        file.flush()
        records = stage("records", dtype="uint8", shape=[WIDTH], header_bytes=file.tell() - rows.size)
        recipe = Recipe(client.random, client.random.choice([records, stage("npy")]), "uint8", [WIDTH], rows.tolist())
        read_back(client, client.connect(), recipe, [file.fileno()])
