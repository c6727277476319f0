subdir('base')
subdir('runtime')
subdir('rpc')
