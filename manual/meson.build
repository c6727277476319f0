# The pages are made from the programs' own help, so a cross build has them only if it names an exe_wrapper.
if meson.can_run_host_binaries()
  wrapper = find_program('exe_wrapper', required: false)
  runner = wrapper.found() ? wrapper : []
  foreach page, program : {'tpuctl.1': tpuctl, 'tpud.8': tpud}
    custom_target(
      input: page + '.in',
      output: page,
      command: [find_program('man_page.py'), '@INPUT@', meson.project_version(), runner, program],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[1],
    )
  endforeach
endif

completions = get_option('datadir') / 'bash-completion/completions'
install_data('completion.bash', rename: 'tpuctl', install_dir: completions)
install_symlink('tpud', pointing_to: 'tpuctl', install_dir: completions)
