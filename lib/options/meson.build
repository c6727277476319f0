options_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'options',
    'command_line.cpp',
    dependencies: [base_dep, dependency('CLI11')],
    # It runs once, and this halves its build time.
    override_options: 'optimization=1',
  ),
)
