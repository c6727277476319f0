runtime_needs = [base_dep, dependency('libevent_core'), dependency('spdlog'), dependency('libsystemd')]

runtime_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'runtime',
    'event_loop.cpp',
    'log.cpp',
    'worker.cpp',
    dependencies: runtime_needs,
    # The fuzz targets watch the loop through a log of their own, so the real one must not be inlined into it.
    override_options: 'unity=off',
  ),
)
