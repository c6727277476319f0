hal_needs = [runtime_dep]

hal_dep = declare_dependency(
  dependencies: hal_needs,
  link_with: static_library('hal', 'deadline.cpp', 'driver.cpp', 'fault.cpp', dependencies: hal_needs),
)
