"""Prints, as JSON, what TensorFlow's DebugDataReader finds in a folder. It runs on TensorFlow's own Python."""

import json
import sys

from tensorflow.python.debug.lib.debug_events_reader import DebugDataReader

with DebugDataReader(sys.argv[1]) as reader:
    reader.update()
    names = reader.device_name_map()
    found = {
        "devices": sorted(names.items()),
        "executions": [
            {
                "op_type": each.op_type,
                "graph": reader.graph_by_id(each.graph_id).name,
                "devices": [names[device] for device in each.output_tensor_device_ids],
                "summaries": each.debug_tensor_values,
            }
            for each in reader.executions()
        ],
        "shapes": [[each.device_name, each.debug_tensor_value] for each in reader.graph_execution_traces()],
    }
json.dump(found, sys.stdout)
