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

# For programs outside this tree. Meson folds the libraries that are not installed into this one archive.
import('pkgconfig').generate(
  name: 'tpud-client',
  description: 'Client library for the tpud Edge TPU service',
  libraries: ['-L${libdir}', '-ltpud-client', '-pthread'],
  requires: ['fmt', 'nettle', 'nlohmann_json'],
  subdirs: 'tpud',
)
static_library('tpud-client', dependencies: client_dep, install: true)

foreach folder, headers : {
  'base': ['bytes', 'enum_names', 'error', 'time', 'unique_fd'],
  'client': ['broadcast', 'client', 'iterator', 'model', 'tensor_channel'],
  'memory': ['mapping', 'segment'],
  'rpc': ['error_object', 'json', 'json_view', 'json_writer', 'socket'],
  'tensor': ['convert', 'dtype', 'npy', 'shape', 'tensor'],
}
  foreach header : headers
    install_headers('..' / folder / header + '.hpp', subdir: 'tpud/lib' / folder)
  endforeach
endforeach
