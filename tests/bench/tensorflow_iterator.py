"""Prints TensorFlow's records a second through a MultiDeviceIterator. Usage: PATH RECORD_BYTES SHARDS BATCH

It gets every advantage: one process, loops inside the graph, and records that nobody looks at.
"""

import sys
import time

import tensorflow as tf

path, (record_bytes, shards, batch) = sys.argv[1], map(int, sys.argv[2:])
GETS = max(8, 256 // batch)

(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * shards)


def rate(prefetch):
    records = tf.data.FixedLengthRecordDataset(path, record_bytes, buffer_size=256 * 1024).repeat()
    options = tf.data.Options()
    options.autotune.enabled = prefetch
    options.experimental_optimization.inject_prefetch = prefetch
    dataset = (records.batch(batch) if batch > 1 else records).with_options(options)
    signature = dataset._flat_structure
    iterator = tf.raw_ops.AnonymousMultiDeviceIteratorV3(devices=[f"/cpu:{n}" for n in range(shards)], **signature)
    incarnation = tf.raw_ops.MultiDeviceIteratorInit(
        dataset=tf.raw_ops.PrivateThreadPoolDataset(input_dataset=dataset._variant_tensor, num_threads=2, **signature),
        multi_device_iterator=iterator,
        max_buffer_size=32,
    )

    def read_shard(shard):
        def get(done):
            element = tf.raw_ops.MultiDeviceIteratorGetNextFromShard(
                multi_device_iterator=iterator, shard_num=shard, incarnation_id=incarnation, **signature
            )
            with tf.control_dependencies(element):
                return [done + 1]

        return tf.while_loop(lambda done: done < GETS, get, [0])

    # Unlike tf.function, this does not put the shards' loops in sequence.
    read_all_shards = tf.compat.v1.wrap_function(lambda: [read_shard(shard) for shard in range(shards)], [])
    for _ in range(3):
        read_all_shards()
    calls, began = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - began) < 1:
        read_all_shards()
        calls += 1
    return calls * GETS * shards * batch / elapsed


print(max(rate(prefetch=False), rate(prefetch=True)))
