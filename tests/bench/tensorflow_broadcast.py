"""One of TensorFlow's processes in a broadcast. Usage: MEMBERS BYTES:ROUNDS...

It starts the other members, and prints the microseconds for a round of each size. TensorFlow gets every advantage:
loops inside the graph, reused keys, and tensors that nobody looks at. Its servers listen on every interface, so run
it in a network namespace of its own.
"""

import os
import subprocess
import sys
import time

members, *work = sys.argv[1:]
members, rank = int(members), int(os.environ.get("MEMBER", 0))
others = [
    subprocess.Popen([sys.executable, "-I", *sys.argv], env=os.environ | {"MEMBER": str(other)}, stdin=subprocess.PIPE)
    for other in range(1, members if rank == 0 else 0)
]

import tensorflow as tf  # noqa: E402
from tensorflow.python.eager.context import context  # noqa: E402


def join_cluster():
    cluster = tf.train.ClusterSpec({"member": [f"localhost:{7000 + each}" for each in range(members)]})
    context().configure_collective_ops(collective_leader="/job:member/replica:0/task:0")
    server = tf.train.ServerDef(cluster=cluster.as_cluster_def(), job_name="member", task_index=rank, protocol="grpc")
    server.default_session_config.CopyFrom(context().config)
    context().enable_collective_ops(server)


def microseconds(key, size, rounds):
    keys = {"group_size": members, "group_key": 1, "instance_key": key, "timeout_seconds": 0}

    @tf.function(autograph=False)
    def all_rounds(data):
        done = []
        for _ in range(rounds):
            with tf.control_dependencies(done):
                if rank == 0:
                    done = [tf.raw_ops.CollectiveBcastSendV2(input=data, **keys)]
                else:
                    done = [tf.raw_ops.CollectiveBcastRecvV2(T=data.dtype, shape=data.shape, **keys)]
        return done

    data, times = tf.ones([size // 4]), []
    for _ in range(4):
        began = time.perf_counter()
        all_rounds(data)
        times.append(time.perf_counter() - began)
    return min(times) * 1e6 / rounds


join_cluster()
with tf.device(f"/job:member/replica:0/task:{rank}/device:CPU:0"):
    results = [microseconds(key, *map(int, each.split(":"))) for key, each in enumerate(work)]
if rank == 0:
    print(*results)
    for other in others:
        other.communicate()
else:
    # The others may still need this member's server.
    sys.stdin.read()
