sim_dep = declare_dependency(
  dependencies: hal_dep,
  link_with: static_library('sim', 'driver.cpp', 'hardware.cpp', 'stick.cpp', dependencies: hal_dep),
)
