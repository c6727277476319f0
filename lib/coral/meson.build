# What the Coral driver shares with tpuctl. It must stay free of libusb.
coral_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('coral', 'firmware.cpp', 'folder.cpp', 'node.cpp', 'sysfs.cpp', dependencies: base_dep),
)
