project_root = include_directories('../..')
base_needs = [dependency('fmt'), dependency('nettle'), dependency('threads')]

base_dep = declare_dependency(
  include_directories: project_root,
  dependencies: base_needs,
  link_with: static_library(
    'base',
    'base64.cpp',
    'error.cpp',
    'file.cpp',
    'sha256.cpp',
    'text.cpp',
    'time.cpp',
    'version.cpp',
    cpp_args: '-DTPUD_VERSION="@0@"'.format(meson.project_version()),
    include_directories: project_root,
    dependencies: base_needs,
  ),
)
