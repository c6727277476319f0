# The helpers of tests/bench/run. Under sanitizers, only the one that a system test uses is built.
executable('line_load', 'line_load.cpp', dependencies: rpc_dep, build_by_default: not sanitized)
executable('coral_cpu', 'coral_cpu.cpp', dependencies: coral_driver_dep, export_dynamic: true, build_by_default: not sanitized)
executable('shard_reader', 'shard_reader.cpp', dependencies: client_dep)
executable('run_load', 'run_load.cpp', dependencies: client_dep, build_by_default: not sanitized)
executable('broadcast_member', 'broadcast_member.cpp', dependencies: client_dep, build_by_default: not sanitized)
