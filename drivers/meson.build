subdir('coral')
