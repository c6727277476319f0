coral_driver_needs = [hal_dep, coral_dep, model_dep]

coral_driver_dep = declare_dependency(
  dependencies: coral_driver_needs,
  link_with: static_library(
    'coral_driver',
    'chip.cpp',
    'dfu.cpp',
    'driver.cpp',
    'executor.cpp',
    'firmware_store.cpp',
    'hardware.cpp',
    'hotplug.cpp',
    'inbox.cpp',
    'outbox.cpp',
    'usb.cpp',
    dependencies: [coral_driver_needs, dependency('libusb-1.0'), dependency('libudev')],
  ),
)
