subdir('examples')

if not have_editor
  subdir_done()
endif

app_id = 'app.fuseboard.Fuseboard'
datadir = get_option('datadir')

install_data('desktop' / app_id + '.desktop', install_dir: datadir / 'applications')
install_data('desktop' / app_id + '.metainfo.xml', install_dir: datadir / 'metainfo')
install_data('desktop' / app_id + '.xml', install_dir: datadir / 'mime/packages')
install_data('icons' / app_id + '.svg', install_dir: datadir / 'icons/hicolor/scalable/apps')
install_data(
  'icons' / app_id + '-symbolic.svg',
  install_dir: datadir / 'icons/hicolor/symbolic/apps',
)
