client_dep = declare_dependency(
  dependencies: tensor_dep,
  link_with: static_library('client', 'client.cpp', 'connect.cpp', dependencies: tensor_dep),
)
