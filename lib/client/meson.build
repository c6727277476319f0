client_dep = declare_dependency(
  dependencies: memory_dep,
  link_with: static_library(
    'client',
    'broadcast.cpp',
    'client.cpp',
    'connect.cpp',
    'iterator.cpp',
    'model.cpp',
    'tensor_channel.cpp',
    dependencies: memory_dep,
  ),
)
