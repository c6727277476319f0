# One program for each library: its name, then what it needs and its sources.
unit_tests = {
  'base': [[base_dep], ['base_test.cpp']],
  'hal': [[sim_dep, test_models_dep], ['hal_test.cpp']],
  'coral': [[coral_dep], ['firmware_test.cpp']],
  'rpc': [[rpc_dep, message_parser_dep], ['framer_test.cpp', 'message_parser_test.cpp']],
  'client': [[client_dep], ['client_test.cpp']],
  'dataset': [[dataset_dep], ['dataset_test.cpp']],
  'tensor': [[tensor_dep], ['tensor_test.cpp']],
  'model': [[model_dep, test_models_dep], ['model_test.cpp']],
}

foreach name, parts : unit_tests
  program = executable(
    name + '_test',
    parts[1],
    dependencies: [doctest_dep, parts[0]],
    override_options: 'optimization=0',
  )
  test(name, program, suite: 'unit', timeout: 120)
endforeach
