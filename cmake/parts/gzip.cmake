# Traces may come compressed with gzip, and the worker compresses PyTorch's.
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
target_link_libraries(merge PUBLIC PkgConfig::ZLIB)
target_link_libraries(worker PUBLIC PkgConfig::ZLIB)
