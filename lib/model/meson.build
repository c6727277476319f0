model_dep = declare_dependency(
  dependencies: tensor_dep,
  link_with: static_library(
    'model',
    'copy_runs.cpp',
    'custom_options.cpp',
    'describe.cpp',
    'hints.cpp',
    'layer.cpp',
    'layout.cpp',
    'model.cpp',
    'operator_names.cpp',
    'table.cpp',
    'tflite.cpp',
    cpp_args: '-ftree-vectorize',
    # Reading needs only the headers.
    dependencies: [tensor_dep, dependency('flatbuffers').partial_dependency(compile_args: true, includes: true)],
  ),
)
