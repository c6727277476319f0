conformance_dep = declare_dependency(
  dependencies: [doctest_dep, hal_dep, test_models_dep],
  link_whole: static_library(
    'conformance',
    'suite.cpp',
    dependencies: [doctest_dep, hal_dep, test_models_dep],
    override_options: 'optimization=0',
  ),
)

sim_conformance = executable('sim_conformance', 'sim_rig.cpp', dependencies: [conformance_dep, sim_dep])
test('sim', sim_conformance, suite: 'conformance', timeout: 300)

coral_conformance = executable(
  'coral_conformance',
  'coral_rig.cpp',
  dependencies: [conformance_dep, coral_driver_dep, rpc_dep],
  override_options: 'optimization=0',
)
test(
  'coral',
  find_program('/usr/bin/python3'),
  args: ['-B', files('on_emulator.py'), coral_emulator, test_models, coral_conformance],
  env: {'PYTHONPATH': meson.project_source_root() / 'tests'},
  suite: 'conformance',
  timeout: 300,
)
