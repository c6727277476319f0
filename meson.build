project(
  'tpud',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: [
    'cpp_std=c++20',
    'optimization=2',
    'debug=false',
    'warning_level=2',
    # Most of a file's time goes to its headers, so files are compiled in groups.
    'unity=on',
    'unity_size=16',
  ],
)

add_project_arguments(
  '-Wshadow',
  '-Wnon-virtual-dtor',
  # Designated initialisers leave out the members that keep their defaults.
  '-Wno-missing-field-initializers',
  '-D_FILE_OFFSET_BITS=64',
  language: 'cpp',
)

# An installation for the whole system is configured in /etc. Any other stays within its prefix.
system_wide = get_option('prefix') == '/usr/local' and get_option('sysconfdir') == 'etc'
config_dir = (system_wide ? '/etc' : get_option('prefix') / get_option('sysconfdir')) / 'tpud'

sanitized = get_option('b_sanitize') != 'none'

# Dependencies point one way: daemon -> hal <- drivers, and all of them -> lib.
subdir('lib')
subdir('hal')
subdir('drivers')
subdir('daemon')
subdir('cli')
subdir('systemd')
subdir('monitoring')

# Defined here so that they land in build/ itself.
tpud = executable('tpud', 'daemon/main.cpp', dependencies: daemon_dep, install: true)
tpuctl = executable('tpuctl', 'cli/main.cpp', dependencies: cli_dep, install: true)
subdir('manual')

if get_option('tests')
  subdir('tests')
endif
