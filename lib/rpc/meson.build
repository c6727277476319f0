rpc_needs = [base_dep, dependency('nlohmann_json')]

rpc_dep = declare_dependency(
  dependencies: rpc_needs,
  link_with: static_library(
    'rpc',
    'error_object.cpp',
    'framer.cpp',
    'json.cpp',
    'json_view.cpp',
    'json_writer.cpp',
    'socket.cpp',
    dependencies: rpc_needs,
  ),
)

# Apart, so that clients need no simdjson.
message_parser_dep = declare_dependency(
  link_with: static_library('message_parser', 'message_parser.cpp', dependencies: [rpc_dep, dependency('simdjson')]),
)
