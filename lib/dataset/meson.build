dataset_dep = declare_dependency(
  dependencies: [tensor_dep, dependency('threads')],
  link_with: static_library(
    'dataset',
    'batch.cpp',
    'convert.cpp',
    'dataset.cpp',
    'description.cpp',
    'file_sources.cpp',
    'memory_sources.cpp',
    'pooled.cpp',
    'reorder.cpp',
    'thread_pool.cpp',
    dependencies: tensor_dep,
  ),
)
