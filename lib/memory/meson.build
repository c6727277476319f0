memory_dep = declare_dependency(
  dependencies: tensor_dep,
  link_with: static_library('memory', 'mapping.cpp', 'segment.cpp', dependencies: tensor_dep),
)
