# Off the loader's path, so that installing tpud changes no program until it is run with this folder.
delegate_install_dir = get_option('libdir') / 'tpud'
delegate_exports = files('libedgetpu.map')

# It is mounted into other people's containers, so everything but the C library is linked in.
libedgetpu = shared_library(
  'edgetpu',
  'c_api.cpp',
  'context.cpp',
  'delegate.cpp',
  'devices.cpp',
  'fmt_inside.cpp',
  'interpreter.cpp',
  'kernel.cpp',
  'manager.cpp',
  'remote_model.cpp',
  'report.cpp',
  'settings.cpp',
  'vigil.cpp',
  version: '1.0',
  dependencies: [dependency('nettle', static: true), client_dep, model_dep],
  link_args: [
    # A sanitizer has to intercept the C++ runtime, to see exceptions and the guards of static variables.
    sanitized ? [] : ['-static-libgcc', '-static-libstdc++'],
    '-Wl,--gc-sections',
    '-Wl,--version-script=' + meson.current_source_dir() / 'libedgetpu.map',
    # Programs keep pointers to its functions and its manager.
    '-Wl,-z,nodelete',
  ],
  link_depends: delegate_exports,
  install: true,
  install_dir: delegate_install_dir,
)
