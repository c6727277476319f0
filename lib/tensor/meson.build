tensor_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'tensor',
    'convert.cpp',
    'json_decode.cpp',
    'npy.cpp',
    'shape.cpp',
    'tensor.cpp',
    # GCC vectorises the conversion loops only with these.
    cpp_args: ['-ftree-vectorize', '-fno-trapping-math'],
    dependencies: [base_dep, dependency('nlohmann_json')],
  ),
)
