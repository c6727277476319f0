doctest_dep = declare_dependency(
  dependencies: [base_dep, dependency('doctest')],
  link_with: static_library('doctest_main', 'doctest_main.cpp', override_options: 'optimization=0'),
)

subdir('unit')
