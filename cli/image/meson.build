image_dep = declare_dependency(
  dependencies: base_dep,
  link_with: static_library(
    'image',
    'image.cpp',
    'jpeg.cpp',
    'orientation.cpp',
    'png.cpp',
    'resize.cpp',
    cpp_args: '-ftree-vectorize',
    dependencies: [base_dep, dependency('libexif'), dependency('libjpeg'), dependency('libpng')],
  ),
)
