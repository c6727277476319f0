# For tests/system. It shares no header with the library, and has the system's shared libstdc++.
executable('manager_user', 'manager_user.cpp', link_with: libedgetpu)

if sanitized
  executable('python', 'python.cpp', dependencies: dependency('python3-embed', include_type: 'system'))
endif
