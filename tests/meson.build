# Debian's doctest has no pkg-config file.
meson.get_compiler('cpp').has_header('doctest/doctest.h', required: true)

doctest_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library('doctest_main', 'doctest_main.cpp', override_options: 'optimization=0'),
)

# Small compiled models of our own, in the folder TEST_MODELS.
test_models = custom_target(
  output: 'models',
  command: [find_program('/usr/bin/python3'), '-B', '-m', 'support.models', '@OUTPUT@'],
  env: {'PYTHONPATH': meson.current_source_dir()},
  depend_files: files('support/flat_tables.py', 'support/layers.py', 'support/models.py'),
)
test_models_dep = declare_dependency(
  sources: test_models,
  compile_args: [
    '-DTEST_MODELS="@0@"'.format(test_models.full_path()),
    '-DSOURCE_DIR="@0@"'.format(meson.project_source_root()),
  ],
)

subdir('emulator')
subdir('unit')
subdir('conformance')
subdir('delegate')
subdir('fuzz')
subdir('bench')
