# The helpers of tests/bench/run.
executable('line_load', 'line_load.cpp', dependencies: rpc_dep)
