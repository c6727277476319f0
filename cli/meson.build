subdir('image')

cli_needs = [client_dep, coral_dep, options_dep, image_dep, model_dep]

cli_dep = declare_dependency(
  dependencies: cli_needs,
  link_with: static_library(
    'cli',
    'device_table.cpp',
    'doctor/diagnosis.cpp',
    'doctor/evidence.cpp',
    'inference/files.cpp',
    'inference/input_file.cpp',
    'inference/labels.cpp',
    'inference/pixels.cpp',
    'inference/wording.cpp',
    'lifecycle.cpp',
    'session.cpp',
    'terminal.cpp',
    'verbs/call.cpp',
    'verbs/doctor.cpp',
    'verbs/events.cpp',
    'verbs/firmware.cpp',
    'verbs/forget.cpp',
    'verbs/health.cpp',
    'verbs/initialize.cpp',
    'verbs/inspect.cpp',
    'verbs/list.cpp',
    'verbs/reset.cpp',
    'verbs/set.cpp',
    'verbs/shutdown.cpp',
    'verbs/sim.cpp',
    'verbs/status.cpp',
    'verbs/wait.cpp',
    dependencies: cli_needs,
  ),
)
