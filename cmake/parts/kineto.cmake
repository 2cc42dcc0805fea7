# PyTorch's traces are JSON, and too large to hold as a tree.
pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
target_link_libraries(merge PUBLIC PkgConfig::YAJL)
