service_unit = configure_file(
  input: 'tpud.service.in',
  output: 'tpud.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
)
exporter_unit = configure_file(
  input: 'tpud-exporter.service.in',
  output: 'tpud-exporter.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
)

# systemd looks under lib/, whatever the architecture's library folder is called.
install_data(service_unit, exporter_unit, 'tpud.socket', 'tpud-guest.socket', install_dir: 'lib/systemd/system')
install_data('60-tpud.rules', install_dir: 'lib/udev/rules.d')
install_data('tpud.sysusers', rename: 'tpud.conf', install_dir: 'lib/sysusers.d')
meson.add_install_script('install-config', files('tpud.toml'), config_dir)
