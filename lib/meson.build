subdir('base')
subdir('runtime')
