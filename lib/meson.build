subdir('base')
subdir('runtime')
subdir('rpc')
subdir('tensor')
