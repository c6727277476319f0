# The helpers of tests/bench/run.
executable('line_load', 'line_load.cpp', dependencies: rpc_dep)
executable('coral_cpu', 'coral_cpu.cpp', dependencies: coral_driver_dep, export_dynamic: true)
executable('shard_reader', 'shard_reader.cpp', dependencies: client_dep)
executable('run_load', 'run_load.cpp', dependencies: client_dep)
executable('broadcast_member', 'broadcast_member.cpp', dependencies: client_dep)
