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
