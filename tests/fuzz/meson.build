# With libFuzzer the targets fuzz. In any other build they only replay their inputs.
fuzzing = '-fsanitize=fuzzer-no-link' in get_option('cpp_args')

json_mutator_dep = declare_dependency(
  link_whole: fuzzing ? static_library('json_mutator', 'json_mutator.cpp', dependencies: base_dep) : [],
)

# Each target's name, then what it needs and its sources.
fuzz_targets = {
  'coral': [
    [coral_driver_dep, dependency('libusb-1.0')],
    ['coral/bus.cpp', 'coral/device.cpp', 'coral/stand_ins.cpp', 'coral/target.cpp'],
  ],
  'dataset': [[dataset_dep, json_mutator_dep], ['dataset.cpp']],
  'model': [[model_dep], ['model.cpp']],
  'npy': [[tensor_dep], ['npy.cpp']],
  'socket': [[daemon_dep, json_mutator_dep], ['socket.cpp', 'conversation.cpp']],
  'state': [[daemon_dep, json_mutator_dep], ['state.cpp']],
}

fuzz_seeds = custom_target(
  output: 'seeds',
  command: [find_program('/usr/bin/python3'), '-B', files('seeds.py'), '@OUTPUT@'],
  env: {'PYTHONPATH': meson.project_source_root() / 'tests'},
  depend_files: files('../support/flat_tables.py', '../support/layers.py', '../support/models.py'),
  build_by_default: true,
)

fuzz_dep = declare_dependency(
  dependencies: base_dep,
  # The targets stand in for some functions, such as the log's. The linker takes the first definition, which is theirs.
  link_args: ['-Wl,--allow-multiple-definition', fuzzing ? '-fsanitize=fuzzer' : []],
  link_whole: static_library(
    'fuzz',
    'target.cpp',
    fuzzing ? [] : 'replay.cpp',
    dependencies: base_dep,
    override_options: 'optimization=0',
  ),
)

fuzz_programs = []
foreach name, parts : fuzz_targets
  program = executable(
    'fuzz_' + name,
    parts[1],
    cpp_args: '-DFUZZ_FILES="@0@"'.format(fuzz_seeds.full_path() / 'files'),
    dependencies: [fuzz_dep, parts[0]],
    override_options: fuzzing ? [] : 'optimization=0',
  )
  fuzz_programs += program

  findings = meson.current_source_dir() / 'findings' / name
  inputs = [fuzz_seeds.full_path() / name, import('fs').is_dir(findings) ? findings : []]
  test(name, program, args: ['-runs=0', inputs], depends: fuzz_seeds, suite: 'fuzz', timeout: 300)
endforeach

alias_target('fuzzers', fuzz_programs, fuzz_seeds)
