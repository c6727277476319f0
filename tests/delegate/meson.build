# For tests/system. It shares no header with the library, and has the system's shared libstdc++.
executable('manager_user', 'manager_user.cpp', link_with: libedgetpu)
