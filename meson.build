project(
  'tpud',
  'cpp',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2'],
)

add_project_arguments(
  '-Wshadow',
  '-Wnon-virtual-dtor',
  # Designated initialisers leave out the members that keep their defaults.
  '-Wno-missing-field-initializers',
  '-D_FILE_OFFSET_BITS=64',
  language: 'cpp',
)

# Dependencies point one way: daemon -> hal <- drivers, and all of them -> lib.
subdir('lib')
subdir('hal')
subdir('drivers')

if get_option('tests')
  subdir('tests')
endif
