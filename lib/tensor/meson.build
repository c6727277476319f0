tensor_dep = declare_dependency(
  dependencies: rpc_dep,
  link_with: static_library(
    'tensor',
    'convert.cpp',
    'health.cpp',
    'json_decode.cpp',
    'json_encode.cpp',
    'npy.cpp',
    'shape.cpp',
    'tensor.cpp',
    # GCC vectorises the conversion loops only with these.
    cpp_args: ['-ftree-vectorize', '-fno-trapping-math'],
    dependencies: rpc_dep,
  ),
)
