subdir('coral')
subdir('sim')
