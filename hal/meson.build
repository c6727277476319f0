hal_needs = [model_dep, runtime_dep]

hal_dep = declare_dependency(
  dependencies: hal_needs,
  link_with: static_library(
    'hal',
    'deadline.cpp',
    'device.cpp',
    'device_jobs.cpp',
    'device_requests.cpp',
    'device_status.cpp',
    'driver.cpp',
    'fault.cpp',
    'job.cpp',
    'parameter_cache.cpp',
    'procedures.cpp',
    'reset_log.cpp',
    'stepper.cpp',
    'thermal_guard.cpp',
    dependencies: hal_needs,
  ),
)
