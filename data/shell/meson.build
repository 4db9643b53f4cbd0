custom_target(
  input: 'fuseboard.1.in',
  output: 'fuseboard.1',
  command: [find_program('bash'), files('make-man.sh'), fuseboard, '@INPUT@'],
  capture: true,
  install: true,
  install_dir: get_option('mandir') / 'man1',
)

install_data(
  'fuseboard.bash',
  rename: 'fuseboard',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)
