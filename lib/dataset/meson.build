dataset_dep = declare_dependency(
  dependencies: [tensor_dep, dependency('threads')],
  link_with: static_library(
    'dataset',
    'thread_pool.cpp',
    dependencies: tensor_dep,
  ),
)
