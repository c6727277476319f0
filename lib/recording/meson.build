recording_needs = [tensor_dep, dependency('libisal')]
meson.get_compiler('cpp').has_header('protozero/version.hpp', required: true)

recording_dep = declare_dependency(
  dependencies: recording_needs,
  link_with: static_library(
    'recording',
    'debug_event.cpp',
    'file_set.cpp',
    'merge.cpp',
    'record_file.cpp',
    'renumber.cpp',
    'timeline_file.cpp',
    dependencies: recording_needs,
  ),
)
